sources += files(
  'assembler.c',
  'buffer.c',
  'cursor.c',
  'error.c',
  'escape.c',
  'file.c',
  'memory.c',
  'table.c',
  'text.c',
)
