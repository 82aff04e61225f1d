includes = include_directories('.')
sources = []

foreach folder : ['base', 'bpf', 'expr', 'type', 'arch', 'sym', 'event', 'host', 'match', 'codegen', 'plan', 'source',
                  'live', 'store', 'analyze', 'investigate', 'doctor', 'render']
  subdir(folder)
endforeach

core = static_library('lbrtrace', sources, include_directories: includes, dependencies: libraries)
core_dependency = declare_dependency(link_with: core, include_directories: includes, dependencies: libraries)

subdir('cli')
