# Not from pkg-config, whose libpcap asks for D-Bus and for a libsystemd that Debian has no archive of.
archives = []
foreach name : ['bpf', 'dw', 'elf', 'zstd', 'lzma', 'bz2', 'z', 'capstone', 'pcap', 'traceevent', 'iberty']
  archives += meson.get_compiler('c').find_library(name, static: true)
endforeach

# The map tells scripts/package.sh whose licences to ship.
executable('lbrtrace-static', 'static.c', dependencies: archives,
           objects: [lbrtrace.extract_all_objects(recursive: false), core.extract_all_objects(recursive: false)],
           link_args: ['-static-pie', '-Wl,-Map=lbrtrace-static.map'])
