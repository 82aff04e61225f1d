sources += files(
  'host.c',
)
