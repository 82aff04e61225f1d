sources += files(
  'text.c',
  'x86.c',
)
