sources += files(
  'path_json.c',
  'path_text.c',
  'place.c',
  'place_row.c',
  'stack.c',
)
