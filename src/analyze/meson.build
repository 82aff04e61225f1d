sources += files(
  'executed.c',
  'findings.c',
  'fold.c',
  'listing.c',
  'snapshot.c',
  'snapshot_code.c',
  'snapshot_filtered.c',
  'snapshot_hooks.c',
  'snapshot_window.c',
  'stack.c',
)
