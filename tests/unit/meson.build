cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : [
  'base',
  'chunks',
  'debug_file',
  'effects',
  'expr',
  'symbols',
  'isa',
  'lbr',
  'ledger',
  'privileges',
  'program_selector',
  'render_path',
  'replay',
  'sampling',
  'snapshot',
  'source_text',
  'view',
  'stack',
  'tree',
  'type_convention',
  'type_library',
  'type_value',
  'why',
]
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core_dependency, cmocka],
                        c_args: '-Wno-unused-parameter', build_by_default: false))
endforeach

# It needs a real kernel, so a guest test runs it.
executable('host_guest_test', 'host_guest_test.c', dependencies: [core_dependency, cmocka],
           c_args: '-Wno-unused-parameter')

# Host and guest tests compare what it prints with objdump.
executable('boundaries', 'boundaries.c', dependencies: core_dependency)

# Host and guest tests compare what it prints with addr2line.
executable('lines', 'lines.c', dependencies: core_dependency)

# A host test compares what it prints with the C compiler.
executable('evaluate', 'evaluate.c', dependencies: core_dependency)

# A guest test compares the system calls that it learns from the kernel with the kernel's source.
executable('short_syscall_table', 'short_syscall_table.c', objects: lbrtrace.extract_objects(cli_sources),
           dependencies: core_dependency)

# A guest test compares its paths with the single-step log.
executable('changing_probes', 'changing_probes.c', dependencies: core_dependency)
