sources += files(
  'capture.c',
  'dispatch.c',
  'examine.c',
  'gather.c',
  'packet.c',
  'packet_layout.c',
  'packet_reader.c',
  'stat.c',
  'target.c',
  'task_filter.c',
  'values.c',
)
