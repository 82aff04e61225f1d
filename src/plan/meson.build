sources += files(
  'mechanism.c',
  'plan.c',
  'request.c',
  'sources.c',
  'stat_presets.c',
)
