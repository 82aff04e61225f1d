sources += files(
  'capture.c',
  'errno.c',
  'gather.c',
  'generate.c',
  'packet.c',
  'stat.c',
  'target.c',
  'trail.c',
  'values.c',
)
