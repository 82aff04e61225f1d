# These link only in the clang build that ./dev test fuzz configures.
foreach name : [
  'bpf_object',
  'elf',
  'expr',
  'perf_data',
  'recording',
]
  executable(name + '_fuzz', name + '_fuzz.c', dependencies: [core_dependency, dependency('cmocka', required: false)],
             include_directories: '../unit', link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
