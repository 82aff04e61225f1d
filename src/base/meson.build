sources += files(
  'assembler.c',
  'buffer.c',
  'cursor.c',
  'destination.c',
  'error.c',
  'escape.c',
  'file.c',
  'memory.c',
  'output.c',
  'table.c',
  'text.c',
  'units.c',
)
