sources += files(
  'aiming.c',
  'gauges.c',
  'investigation.c',
  'lookout.c',
  'reinforcement.c',
)
