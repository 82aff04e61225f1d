sources += files(
  'capture.c',
  'gather.c',
  'generate.c',
  'packet.c',
  'stat.c',
  'target.c',
  'values.c',
)
