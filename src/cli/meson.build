cli_sources = files(
  'disasm.c',
  'doctor.c',
  'dry_run.c',
  'help.c',
  'list.c',
  'main.c',
  'options.c',
  'output.c',
  'request_options.c',
  'stat.c',
  'stat_presets.c',
  'trace.c',
)
