clang = find_program('clang')
multiarch = run_command(meson.get_compiler('c').cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpftool = find_program('bpftool', dirs: ['/usr/sbin'])

foreach name : ['hooks', 'memory']
  object = custom_target(
    name + '.debug.o', input: name + '.bpf.c', output: name + '.debug.o', depfile: name + '.d',
    command: [clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-Wall', '-Wextra',
              get_option('werror') ? ['-Werror'] : [],
              '-fdebug-prefix-map=' + meson.project_source_root() + '=.',
              '-iquote', meson.current_source_dir() / '..', '-idirafter', '/usr/include' / multiarch,
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

  # Linking drops the DWARF and keeps the BTF.
  linked = custom_target(name + '.o', input: object, output: name + '.o',
                         command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  sources += custom_target(name + '.skeleton.h', input: linked, output: name + '.skeleton.h', capture: true,
                           command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name])
endforeach
