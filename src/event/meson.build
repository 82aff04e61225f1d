sources += files(
  'branch.c',
  'branch_filter.c',
  'catalog.c',
  'decoder.c',
  'encoder.c',
  'function.c',
  'glossary.c',
  'graph.c',
  'hits.c',
  'probe.c',
  'readings.c',
  'scrub.c',
)
