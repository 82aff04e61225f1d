sources += files(
  'x86/branch.c',
  'x86/decode.c',
  'x86/effects.c',
  'x86/encoding.c',
  'x86/spelling.c',
  'x86/text.c',
)
