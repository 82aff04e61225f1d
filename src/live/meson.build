sources += files(
  'checkup.c',
  'checkup_attach.c',
  'lbr.c',
  'lbr_event.c',
  'lbr_proof.c',
)
