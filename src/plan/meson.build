sources += files(
  'deny.c',
  'excerpts.c',
  'gather.c',
  'generate_examine.c',
  'generate_task.c',
  'layout.c',
  'match_kernel.c',
  'match_programs.c',
  'mechanism.c',
  'names.c',
  'plan.c',
)
