sources += files(
  'build_id.c',
  'debug_file.c',
  'debuginfod.c',
  'dwarf_types.c',
  'elf_check.c',
  'elf_image.c',
  'elf_symbols.c',
  'frame_rule.c',
  'kallsyms.c',
  'source_files.c',
  'unit.c',
  'unit_index.c',
)
