# shellcheck shell=bash disable=SC2154 # `guest` defines $name, $kernel and $work
# For tests/rig/guest: downloads the kernel $name into $kernel, and builds modules for it.

SOURCE_PARTS=(fs mm net kernel security lib ipc block io_uring include arch/x86 drivers/block)

# Every host gets the same builds, whichever Debian it runs itself.
if [ "$name" = newest ]; then
    suites=(stable stable-backports)
else
    suites=(bookworm bookworm-security)
fi

open_archive() { [ -n "${apt_state:-}" ] || use_suites "$work/apt" "${suites[@]}"; }

download() { (cd "$work" && suite_apt get -qq download "$@"); }

# dependencies PACKAGE REGEX: of its latest version, which apt would not choose from backports.
dependencies() {
    suite_apt cache show "$1=$(latest_version "$1")" | sed -n 's/^Depends: //p' | tr , '\n' |
        awk -v want="$2" '$1 ~ want && !seen[$1]++ { print $1 }'
}

latest_version() { suite_apt cache madison "$1" | awk 'NR == 1 { print $3 }'; }

unpack_kernel() {
    local meta=linux-image-amd64 release image headers parts deb debug=./usr/lib/debug vmlinux
    [ "$name" != 6.12 ] || meta=linux-image-$name-amd64
    open_archive
    image=$(dependencies "$meta" '^linux-image-')
    release=${image#linux-image-}
    headers=linux-headers-$release
    echo "Downloading Debian's Linux $release with its debug symbols (about 1 GB) into $kernel"
    rm -rf "$kernel"; mkdir -p "$kernel/boot"
    mapfile -t parts < <(dependencies "$image" '^linux-(binary|modules|base)-'; dependencies "$headers" 'common|kbuild')
    download "$image" "$headers" "${parts[@]}"
    for deb in "$work"/*.deb; do dpkg -x "$deb" "$kernel"; done
    vmlinux=$debug/boot/vmlinux-$release
    if [ -f "$kernel/usr/lib/modules/$release/vmlinuz" ]; then
        # Newer packages keep everything beside the modules, and leave /boot to their install scripts.
        vmlinux=$debug/lib/modules/$release/vmlinux
        ln -sf "../usr/lib/modules/$release/vmlinuz" "$kernel/boot/vmlinuz-$release"
        ln -sf "../usr/lib/modules/$release/config" "$kernel/boot/config-$release"
        mkdir -p "$kernel/$debug/boot"
        ln -s "../lib/modules/$release/vmlinux" "$kernel/$debug/boot/vmlinux-$release"
    fi
    [ -e "$kernel/lib" ] || ln -s usr/lib "$kernel/lib"
    download "$image-dbg"
    # The package unpacks to gigabytes: take vmlinux and one module to test module lines with, then stop.
    tar -x -C "$kernel" --occurrence "$vmlinux" "$debug/lib/modules/$release/kernel/drivers/block/loop.ko" \
        < <(dpkg --fsys-tarfile "$work"/*-dbg_*.deb 2>/dev/null)
    rm "$work"/*.deb
    depmod -b "$kernel" "$release"
    sed -i -E "s|([ =])/usr/src|\1$kernel/usr/src|" "$kernel/usr/src/$headers/Makefile"
    touch "$kernel/unpacked"
}

# Lines must match the kernel's, so this asks for the version in its banner and not for the newest.
unpack_source() {
    local package=${source##*/} missing=() part version
    # An older cache has a single file of one part.
    for part in "${SOURCE_PARTS[@]}"; do
        [ "$(find "$source/$part" -mindepth 1 -maxdepth 1 2>/dev/null | wc -l)" -gt 1 ] || missing+=("$part")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    version=$(grep -aoPm 1 'SMP .*?Debian \K[0-9]\S+' "$kernel/boot/vmlinuz-$release")
    echo "Downloading the source of Debian's Linux $version (about 150 MB) into $source"
    open_archive
    download "$package=$version" ||
        { echo "guest: if Debian has dropped that version, remove $kernel to get the current one"; exit 1; }
    rm -rf "$source.new"; mkdir "$source.new"
    dpkg --fsys-tarfile "$work/$package"_*.deb | tar -xO "./usr/src/$package.tar.xz" >"$work/source.tar.xz"
    # With --occurrence, tar would stop after the first file of the last part.
    xz -dc -T0 "$work/source.tar.xz" | tar -x -C "$source.new" --strip-components=1 "${missing[@]/#/$package/}"
    for part in "${missing[@]}"; do
        mkdir -p "$(dirname "$source/$part")"
        rm -rf "${source:?}/$part"
        mv "$source.new/$part" "$source/$part"
    done
    rm -r "$source.new"
}

# Unpacked and not installed, which takes seconds and no privileges.
unpack_toolchain() {
    local tools=$1.new deb directory
    echo "Downloading the compiler of Debian ${suites[0]} (about 100 MB) into $1"
    open_archive
    suite_apt get -qq -y --download-only --no-install-recommends -o Debug::NoLocking=1 install \
        gcc make pahole bash dash coreutils diffutils findutils grep sed mawk libc-bin libssl-dev >/dev/null
    rm -rf "$tools"
    for directory in bin sbin lib lib64; do
        mkdir -p "$tools/usr/$directory"
        ln -s "usr/$directory" "$tools/$directory"
    done
    for deb in "$apt_state"/cache/archives/*.deb; do
        dpkg --fsys-tarfile "$deb" | tar -x -C "$tools" --keep-directory-symlink
    done
    ln -s mawk "$tools/usr/bin/awk"
    mkdir -p "$tools/tmp"
    mv "$tools" "$1"
}

# with_toolchain COMMAND...: a module needs the compiler that built the kernel, and Kbuild's programs need its libc.
with_toolchain() {
    local tools=$kernel/toolchain
    if grep -qx "VERSION_CODENAME=${suites[0]}" /etc/os-release; then "$@"; return; fi
    [ -d "$tools" ] || unpack_toolchain "$tools"
    in_root "$tools" "$kernel/usr" "$work" -- env -i PATH=/usr/bin "$@"
}

make_module() {
    with_toolchain make -s -j "$(nproc)" -C "$kernel/usr/src/linux-headers-$release" M="$1" \
        CONFIG_DEBUG_INFO_BTF_MODULES= modules
}
