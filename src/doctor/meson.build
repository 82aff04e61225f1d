sources += files(
  'checkup.c',
  'self_test.c',
  'self_test_code.c',
  'self_test_machine.c',
  'self_test_match.c',
  'self_test_path.c',
  'self_test_samples.c',
  'self_test_snapshots.c',
)
