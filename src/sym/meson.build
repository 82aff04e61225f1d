sources += files(
  'build_id.c',
  'debug_file.c',
  'debuginfod.c',
  'decompress.c',
  'dwarf_types.c',
  'elf_image.c',
  'elf_symbols.c',
  'frame_rule.c',
  'kallsyms.c',
  'prototype.c',
  'source_files.c',
  'unit.c',
)
