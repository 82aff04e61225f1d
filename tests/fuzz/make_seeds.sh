#!/bin/bash
# make_seeds.sh FOLDER: compiles small ELF files into FOLDER/elf, and BPF objects into FOLDER/bpf_object.
set -euo pipefail
mkdir -p "$1/elf" "$1/bpf_object"
out=$(realpath "$1")
cd "$(dirname "$0")"

library=(-O2 -g -shared -fPIC -nostdlib "-Wl,-z,noseparate-code,-z,norelro,--build-id" "-fdebug-prefix-map=$PWD=." sample.c)
gcc "${library[@]}" -o "$out/elf/library"
clang -x c++ -gdwarf-4 "${library[@]}" -o "$out/elf/clang"
gcc -O2 -g -c -ffunction-sections "-fdebug-prefix-map=$PWD=." sample.c -o "$out/elf/module"
for name in classify tail_call watch_calls; do
    clang -O2 -g -target bpf -idirafter "/usr/include/$(gcc -print-multiarch)" "-fdebug-prefix-map=$PWD=." \
        -c "../triggers/$name.bpf.c" -o "$out/bpf_object/$name"
done

cd "$out/elf"
objcopy --compress-debug-sections=zlib library zlib-sections
objcopy --compress-debug-sections=zstd library zstd-sections
"$(llvm-config --bindir)/llvm-gsymutil" --convert library --out-file gsym >/dev/null
for packer in gzip xz zstd; do $packer <module >"module.$packer"; done
