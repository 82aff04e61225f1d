sources += files(
  'host.c',
  'memory.c',
  'program_holders.c',
  'program_info.c',
  'program_match.c',
  'program_selector.c',
  'programs.c',
  'tail_calls.c',
)
