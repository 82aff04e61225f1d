sources += files(
  'branch.c',
  'branch_filter.c',
  'catalog.c',
  'decoder.c',
  'encoder.c',
  'function.c',
  'graph.c',
  'hits.c',
  'probe.c',
  'scrub.c',
)
