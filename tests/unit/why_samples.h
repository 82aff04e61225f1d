/* Functions in the shapes that compilers give to checks. A label marks each instruction that a test expects. */
#pragma once

__asm__(".pushsection .rodata\n"
	".macro function name\n"
	"\\name: .byte 0x0f, 0x1f, 0x44, 0, 0\n" /* the kernel's entry hook, switched off */
	".endm\n"

	"function shared_return\n"
	"	test $1, %edi\n"
	"shared_first: jne 1f\n"
	"	test $2, %edi\n"
	"shared_second: jne 1f\n"
	"	xor %eax, %eax; ret\n"
	"1:	mov $-22, %eax; ret\n"

	/* The constant comes before its test and lives in the stack; an unlock and the stack protector follow. */
	"function early_constant\n"
	"	push %rbp; mov %rsp, %rbp; sub $16, %rsp; movl $-22, -8(%rbp)\n"
	"	cmp $5, %esi\n"
	"early_test: ja 1f\n"
	"	movl $0, 8(%rsp)\n"
	"1:	testb $1, (%rdi); je 2f; call helper\n"
	"2:	cmpl $0, 8(%rsp); jne 3f; movl $7, 8(%rsp)\n"
	"3:	mov (%rsp), %rdx; sub %gs:0x28, %rdx; jne 4f\n"
	"	mov -8(%rbp), %eax; cltq; leave; ret\n"
	"4:	call protector_failure\n"
	"	mov $1, %eax; ret\n"

	"function passes_on\n"
	"	push %rbx\n"
	"passing_call: call shared_return\n"
	"	movslq %eax, %rbx; test %eax, %eax; jne 1f; mov $1, %ebx\n"
	"1:	call helper; mov %rbx, %rax; pop %rbx; ret\n"

	"function tail_jumps\n"
	"tail_jump: jmp shared_return\n"

	"function allowed\n"
	"	call shared_return\n"
	"allowed_test: test %eax, %eax\n"
	"	sete %al; ret\n"

	"function denies\n"
	"	call allowed; test %al, %al\n"
	"denies_test: je 1f\n"
	"	xor %eax, %eax; ret\n"
	"1:	mov $-13, %eax; ret\n"

	"function copies\n"
	"	call usercopy; test %rax, %rax\n"
	"copies_test: jne 1f\n"
	"	ret\n"
	"1:	mov $-14, %rax; ret\n"

	"function selects\n"
	"	call shared_return; mov $-1, %edx\n"
	"selects_test: cmp $-4, %eax\n"
	"	cmove %edx, %eax; ret\n"

	"function merges\n"
	"	test %edi, %edi; sete %al; test %esi, %esi; sete %dl; or %dl, %al\n"
	"merges_test: jne 1f\n"
	"	xor %eax, %eax; ret\n"
	"1:	mov $-22, %eax; ret\n"

	"function loads\n"
	"the_load: mov 8(%rdi), %eax\n"
	"	ret\n"

	"function lends\n"
	"	push %rax; movl $0, (%rsp); mov %rsp, %rdi\n"
	"lending_call: call helper\n"
	"	mov (%rsp), %eax; pop %rdx; ret\n"

	"function helper\n"
	"	ret\n"
	"usercopy: mov %rdx, %rax; ret\n"
	"protector_failure: ud2\n"
	"samples_end:\n"
	".popsection\n");

extern const uint8_t shared_return[], shared_first[], shared_second[], early_constant[], early_test[], passes_on[],
	passing_call[], tail_jumps[], tail_jump[], allowed[], allowed_test[], denies[], denies_test[], copies[],
	copies_test[], selects[], selects_test[], merges[], merges_test[], loads[], the_load[], lends[], lending_call[],
	helper[], usercopy[], protector_failure[], samples_end[];
