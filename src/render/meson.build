sources += files(
  'event_json.c',
  'event_text.c',
  'field.c',
  'path_json.c',
  'path_text.c',
  'place.c',
  'place_row.c',
  'printer.c',
  'stack.c',
)
