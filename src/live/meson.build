sources += files(
  'lbr.c',
  'lbr_event.c',
  'lbr_proof.c',
)
