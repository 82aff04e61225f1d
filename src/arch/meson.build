sources += files(
  'x86/arch.c',
  'x86/computation.c',
  'x86/convention.c',
  'x86/decode.c',
  'x86/effects.c',
  'x86/encoding.c',
  'x86/operand_text.c',
  'x86/spelling.c',
  'x86/syscall_table.c',
)
