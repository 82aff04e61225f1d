sources += files(
  'investigation.c',
  'lookout.c',
)
