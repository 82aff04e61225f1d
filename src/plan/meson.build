sources += files(
  'mechanism.c',
  'plan.c',
  'preemption.c',
  'request.c',
  'sources.c',
  'stat_presets.c',
)
