sources += files(
  'gauges.c',
  'investigation.c',
  'lookout.c',
  'reinforcement.c',
)
