sources += files(
  'x86.c',
)
