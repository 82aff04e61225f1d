sources += files(
  'capture.c',
  'gather.c',
  'generate.c',
  'packet.c',
  'stat.c',
  'target.c',
  'trail.c',
  'values.c',
)
