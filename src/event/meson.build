sources += files(
  'branch.c',
  'branch_filter.c',
  'catalog.c',
)
