sources += files(
  'constants.c',
  'emit.c',
  'wildcard.c',
)
