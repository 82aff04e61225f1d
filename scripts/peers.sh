# shellcheck shell=bash
# The tracers that ./dev bench compares with, from Debian sid. They are unpacked into the cache, and not installed.

PEERS=(bpftrace funclatency pwru syscount)

# Leaves a command for each in $CACHE/peers/commands, which runs it with sid's own libraries.
need_peers() (
    local root=$CACHE/peers deb name libraries
    [ ! -d "$root" ] || return 0
    echo "Downloading the peers of Debian sid (about 150 MB) into $root" >&2
    apt_state=$(mktemp -d)
    trap 'rm -r "$apt_state"' EXIT
    use_suites "$apt_state" sid
    suite_apt get -qq -y --download-only --no-install-recommends -o Debug::NoLocking=1 install \
        bpftrace libbpf-tools pwru >/dev/null
    rm -rf "$root.new"
    mkdir -p "$root.new/commands"
    for deb in "$apt_state"/cache/archives/*.deb; do
        dpkg --fsys-tarfile "$deb" | tar -x -C "$root.new"
    done
    libraries=$root/usr/lib/x86_64-linux-gnu
    for name in "${PEERS[@]}"; do
        printf '#!/bin/sh\nexec %q --library-path %q %q "$@"\n' "$libraries/ld-linux-x86-64.so.2" "$libraries" \
            "$root/$(cd "$root.new" && find usr/*bin \( -name "$name" -o -name "$name-libbpf" \) -print -quit)" >"$root.new/commands/$name"
        chmod +x "$root.new/commands/$name"
    done
    mv "$root.new" "$root"
)

run_bench() {
    PEERS_FOLDER=$CACHE/peers/commands PYTHONPATH=tests /usr/bin/python3 tests/bench/run.py "$@"
}
