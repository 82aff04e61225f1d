# shellcheck shell=bash
# The Debian packages that each purpose needs, and a way to install the missing ones.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/lbrtrace-rig

# These names hold in Debian 12 and 13.
declare -A PACKAGES=(
    [build]="gcc libc6-dev clang llvm meson ninja-build pkg-config bpftool libbpf-dev libelf-dev libdw-dev
             libzstd-dev liblzma-dev zlib1g-dev libcapstone-dev libpcap-dev libtraceevent-dev libiberty-dev"
    [package]="git dpkg-dev binutils libbz2-dev"
    [triggers]="gcc libc6-dev clang make libbpf-dev"
    [lint]="clang-format-19 clang-tidy-19 libclang-rt-19-dev shellcheck flake8 libcmocka-dev"
    [unit]="libcmocka-dev binutils xz-utils zstd libdebuginfod1"
    [fuzz]="libclang-rt-dev libcmocka-dev binutils xz-utils zstd"
    [pytest]="linux-perf python3 python3-pytest python3-pytest-xdist
              pahole binutils dwz libc6-dbg xz-utils zstd graphviz llvm g++ mawk lintian man-db mandoc bash-completion zsh"
    [roots]="mmdebstrap git mount"
    [bench]="linux-perf time"
    [guest]="strace qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 bpftool gcc make libelf1 pahole tcpdump
             bpftrace mount debian-archive-keyring nftables e2fsprogs golang-go rustc systemtap-sdt-dev"
)

# bpftool and the kmod tools live here, which is not on an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

# need_apt ACTION
need_apt() { has_apt || { echo "dev: this system has no apt, so ./dev cannot $1." >&2; exit 1; }; }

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
    if ! has_apt; then
        echo "dev: this system has no apt, so ./dev cannot install or check packages. It goes on, and needs the" \
            "equivalents of these (see docs/install.md):" >&2
        for purpose; do xargs echo "   " <<<"${PACKAGES[$purpose]}" >&2; done
        return 0
    fi
    # A package that was renamed provides its old name.
    installed=" $(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed //p' |
        tr ',\n' '  ')"
    for purpose; do
        for package in ${PACKAGES[$purpose]}; do
            [[ "$installed ${missing[*]} " == *" $package "* ]] || missing+=("$package")
        done
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing Debian packages: ${missing[*]}" >&2
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
}

# Debian has promtool only in the server's package, and installing that would start the server.
need_promtool() {
    local tools=$CACHE/tools
    PATH=$PATH:$tools/usr/bin
    ! command -v promtool >/dev/null || return 0
    mkdir -p "$tools"
    apt_get update
    (cd "$tools" && apt-get -qq -o APT::Sandbox::User=root download prometheus >&2 &&
        dpkg --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool && rm prometheus_*.deb)
}
