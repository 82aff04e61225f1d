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

	"function ns_capable\n"
	"	test %edi, %edi; je 1f; mov $1, %eax; ret\n"
	"1:	xor %eax, %eax; ret\n"

	"function needs_admin\n"
	"	mov $21, %esi; call ns_capable; test %al, %al\n"
	"admin_test: je 1f\n"
	"	call helper; ret\n"
	"1:	mov $-1, %eax; ret\n"

	"function needs_any\n"
	"	call ns_capable; test %al, %al; je 1f\n"
	"	xor %eax, %eax; ret\n"
	"1:	mov $-1, %eax; ret\n"

	"function wraps_check\n"
	"	mov $12, %esi; jmp ns_capable\n"

	"function uses_wrapper\n"
	"	call wraps_check; test %al, %al\n"
	"wrapper_test: je 1f\n"
	"	xor %eax, %eax; ret\n"
	"1:	mov $-1, %eax; ret\n"

	"function checks_mode\n"
	"	test $4, %edi\n"
	"mode_test: jne 2f\n"
	"	cmp $4, %edx; jne 1f\n"
	"	mov $2, %esi; call ns_capable; test %al, %al; jne 2f\n"
	"1:	mov $1, %esi; call ns_capable; test %al, %al\n"
	"override_test: jne 2f\n"
	"	mov $-13, %eax; ret\n"
	"2:	xor %eax, %eax; ret\n"

	"function walks\n"
	"	test $1, %edi\n"
	"directory_test: jne 2f\n"
	"	test $2, %edi; je 1f\n"
	"	call helper; test %al, %al; jne 1f\n"
	"	mov $-10, %eax; ret\n"
	"1:	mov $-20, %eax; ret\n"
	"2:	xor %eax, %eax; ret\n"

	"function audits\n"
	"	test $1, %edi\n"
	"audits_test: jne 1f\n"
	"	call helper; test %eax, %eax; js 2f\n"
	"	mov $-22, %eax; ret\n"
	"1:	xor %eax, %eax\n"
	"2:	ret\n"

	"function picks_error\n"
	"	test %rdi, %rdi\n"
	"found_test: jne 2f\n"
	"	cmp $2, %esi\n"
	"case_test: jne 1f\n"
	"	mov $-2, %eax; ret\n"
	"1:	mov $-22, %eax; ret\n"
	"2:	xor %eax, %eax; ret\n"

	"function searches\n"
	"1:	testb $1, (%rdi)\n"
	"kind_test: je 2f\n"
	"	testb $2, (%rdi)\n"
	"cover_test: je 3f\n"
	"2:	mov 8(%rdi), %rdi; test %rdi, %rdi\n"
	"loop_test: jne 1b\n"
	"	mov $-1, %eax; ret\n"
	"3:	xor %eax, %eax; ret\n"

	"function complains\n"
	"	call helper\n"
	"complaint: mov $-22, %eax\n"
	"	ret\n"

	"function parses\n"
	"	test $1, %edi\n"
	"parses_test: je 2f\n"
	"	test $2, %edi; je 1f; call helper\n"
	"1:	jmp complains\n"
	"2:	xor %eax, %eax; ret\n"

	"function needs_both\n"
	"	test $1, %edi\n"
	"both_first: je 1f\n"
	"	test $1, %esi\n"
	"both_second: je 1f\n"
	"	mov $-22, %eax; ret\n"
	"1:	xor %eax, %eax; ret\n"

	"function peels\n"
	"1:	cmpq $0, 8(%rdi)\n"
	"peeled_end: je 2f\n"
	"	testb $1, (%rdi)\n"
	"turn_test: jne 3f\n"
	"	mov 8(%rdi), %rdi; jmp 1b\n"
	"2:	testb $1, (%rdi)\n"
	"last_turn_test: jne 3f\n"
	"	mov $-1, %eax; ret\n"
	"3:	xor %eax, %eax; ret\n"

	"function exempts\n"
	"	mov $5, %esi; call ns_capable; test %al, %al\n"
	"exempts_test: jne 1f\n"
	"	cmp $18, %ebx\n"
	"exemption_test: je 1f\n"
	"	mov $-1, %eax; ret\n"
	"1:	xor %eax, %eax; ret\n"

	"function counts\n"
	"counted_call: call shared_return\n"
	"	test %eax, %eax; jne 1f; call helper\n"
	"1:	movslq %eax, %rdx; test %eax, %eax; mov %rbx, %rax; cmovs %rdx, %rax; ret\n"

	"function helper\n"
	"	ret\n"
	"usercopy: mov %rdx, %rax; ret\n"
	"protector_failure: ud2\n"
	"samples_end:\n"
	".popsection\n");

extern const uint8_t shared_return[], shared_first[], shared_second[], early_constant[], early_test[], passes_on[],
	passing_call[], tail_jumps[], tail_jump[], allowed[], allowed_test[], denies[], denies_test[], copies[],
	copies_test[], selects[], selects_test[], merges[], merges_test[], loads[], the_load[], lends[], lending_call[],
	ns_capable[], needs_admin[], needs_any[], wraps_check[], uses_wrapper[], checks_mode[], walks[], audits[],
	picks_error[], searches[], complains[], parses[], needs_both[], admin_test[], wrapper_test[], mode_test[],
	override_test[], directory_test[], audits_test[], found_test[], case_test[], kind_test[], cover_test[],
	loop_test[], complaint[], parses_test[], both_first[], both_second[], peels[], exempts[], counts[],
	peeled_end[], turn_test[], last_turn_test[], exempts_test[], exemption_test[], counted_call[], helper[],
	usercopy[], protector_failure[], samples_end[];
