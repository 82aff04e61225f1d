sources += files(
  'compiler.c',
  'constants.c',
  'emit.c',
  'expr.c',
  'operand.c',
  'operators.c',
  'pcap.c',
  'pcap_emit.c',
  'scope.c',
  'wildcard.c',
)
