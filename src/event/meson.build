sources += files(
  'branch.c',
  'catalog.c',
)
