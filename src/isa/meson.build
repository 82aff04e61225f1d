sources += files(
  'effects.c',
  'text.c',
  'x86.c',
  'x86_encoding.c',
  'x86_spelling.c',
  'x86_branch.c',
)
