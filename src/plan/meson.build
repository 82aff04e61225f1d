sources += files(
  'cap.c',
  'mechanism.c',
  'plan.c',
  'preemption.c',
  'request.c',
  'sources.c',
  'stat_presets.c',
)
