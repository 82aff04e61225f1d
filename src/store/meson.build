sources += files(
  'chunks.c',
  'input.c',
  'reader.c',
  'writer.c',
)
