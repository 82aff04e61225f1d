sources += files(
  'aiming.c',
  'deepening.c',
  'failures.c',
  'gauges.c',
  'investigation.c',
  'lookout.c',
  'packets.c',
  'reinforcement.c',
  'slowness.c',
)
