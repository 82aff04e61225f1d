clang = find_program('clang')
multiarch = run_command(meson.get_compiler('c').cmd_array(), '-print-multiarch', check: false).stdout().strip()

hooks_object = custom_target(
  'hooks.debug.o', input: 'hooks.bpf.c', output: 'hooks.debug.o', depfile: 'hooks.d',
  command: [clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-Wall', '-Wextra',
            get_option('werror') ? ['-Werror'] : [],
            '-fdebug-prefix-map=' + meson.project_source_root() + '=.',
            '-iquote', meson.current_source_dir() / '..', '-idirafter', '/usr/include' / multiarch,
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

# Linking drops the DWARF and keeps the BTF.
bpftool = find_program('bpftool', dirs: ['/usr/sbin'])
hooks_linked = custom_target('hooks.o', input: hooks_object, output: 'hooks.o',
                             command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
sources += custom_target('hooks.skeleton.h', input: hooks_linked, output: 'hooks.skeleton.h', capture: true,
                         command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'hooks'])
