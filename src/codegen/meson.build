sources += files(
  'capture.c',
  'gather.c',
  'generate.c',
  'packet.c',
  'packet_layout.c',
  'packet_reader.c',
  'stat.c',
  'target.c',
  'values.c',
)
