sources += files(
  'checkup.c',
  'self_test.c',
  'self_test_code.c',
  'self_test_machine.c',
  'self_test_match.c',
)
