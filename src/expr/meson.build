sources += files(
  'constants.c',
  'wildcard.c',
)
