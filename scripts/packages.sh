# shellcheck shell=bash
# The Debian 12 packages that each purpose needs, and a way to install the missing ones.

declare -A PACKAGES=(
    [build]="gcc libc6-dev clang llvm meson ninja-build pkg-config bpftool libbpf-dev libelf-dev libdw-dev
             libzstd-dev liblzma-dev zlib1g-dev libcapstone-dev libpcap-dev libtraceevent-dev"
    [package]="git dpkg-dev binutils libbz2-dev"
    [triggers]="gcc libc6-dev clang make libbpf-dev"
    [lint]="clang-format clang-tidy shellcheck flake8 libcmocka-dev"
    [unit]="libcmocka-dev binutils xz-utils zstd libdebuginfod1"
    [fuzz]="libclang-rt-14-dev libcmocka-dev binutils xz-utils zstd"
    [pytest]="linux-perf python3 python3-pytest python3-pytest-xdist
              pahole binutils dwz libc6-dbg xz-utils zstd graphviz llvm-14 g++ mawk lintian man-db mandoc bash-completion zsh"
    [bench]="bpftrace libbpf-tools linux-perf time"
    [guest]="strace qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 bpftool gcc make libelf1 pahole tcpdump
             bpftrace mount"
)

# bpftool and the kmod tools live here, which is not on an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

# The lock makes concurrent runs queue up; apt alone would fail the second.
apt_get() {
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    flock /var/lib/apt "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=600 "$@" >&2 </dev/null
}

# need PURPOSE...
need() {
    local purpose package installed missing=()
    if ! command -v dpkg-query >/dev/null; then
        for purpose; do echo "Not Debian: install the equivalents of ${PACKAGES[$purpose]}" >&2; done
        return 0
    fi
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')$'\n'
    for purpose; do
        for package in ${PACKAGES[$purpose]}; do
            [[ $'\n'$installed == *$'\n'"installed $package"$'\n'* || " ${missing[*]} " == *" $package "* ]] ||
                missing+=("$package")
        done
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing Debian packages: ${missing[*]}" >&2
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
}

# Debian has promtool only in the server's package, and installing that would start the server.
need_promtool() {
    local tools=${XDG_CACHE_HOME:-$HOME/.cache}/lbrtrace-rig/tools
    PATH=$PATH:$tools/usr/bin
    ! command -v promtool >/dev/null || return 0
    mkdir -p "$tools"
    apt_get update
    (cd "$tools" && apt-get -qq -o APT::Sandbox::User=root download prometheus >&2 &&
        dpkg --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool && rm prometheus_*.deb)
}
