sources += files(
  'effects.c',
  'text.c',
  'x86.c',
)
