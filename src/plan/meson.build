sources += files(
  'deny.c',
  'gather.c',
  'generate_examine.c',
  'generate_task.c',
  'layout.c',
  'match_kernel.c',
  'match_programs.c',
  'mechanism.c',
  'plan.c',
)
