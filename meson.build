project('lbrtrace', 'c', version: '0.1.0', license: 'MIT', meson_version: '>= 1.0',
        default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

add_project_arguments('-D_GNU_SOURCE', '-DLBRTRACE_VERSION="@0@"'.format(meson.project_version()),
                      '-Wshadow', '-Wmissing-prototypes', '-Wformat=2', '-Wno-format-nonliteral', language: 'c')

libraries = [dependency('threads')]
foreach name : ['libbpf', 'libelf', 'libdw', 'libzstd', 'liblzma', 'zlib', 'capstone', 'libpcap', 'libtraceevent']
  libraries += dependency(name, include_type: 'system')
endforeach

libraries += meson.get_compiler('c').find_library('iberty', has_headers: 'libiberty/demangle.h')

subdir('src')
lbrtrace = executable('lbrtrace', cli_sources, dependencies: core_dependency, install: true)
subdir('share')
if get_option('static')
  subdir('packaging')
endif
subdir('tests/unit')
subdir('tests/fuzz')
