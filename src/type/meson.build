sources += files(
  'capability.c',
  'codec.c',
  'errno.c',
  'json.c',
  'library.c',
  'names.c',
  'text.c',
  'type.c',
  'value.c',
)
