sources += files(
  'investigation.c',
  'lookout.c',
  'reinforcement.c',
)
