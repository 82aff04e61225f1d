# shellcheck shell=bash
# Packages of any Debian suite, from the mirror that this machine uses and without touching its own apt state.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# mirror LABEL: the address of the archive "Debian" or "Debian-Security" in apt's sources.
mirror() {
    # shellcheck disable=SC2016 # apt's own notation
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

# source_lines SUITE...: a sources.list. A machine without the security archive gets none.
source_lines() {
    local suite address
    need_apt "download from Debian $1"
    [ -n "$(mirror Debian)" ] || apt_get update
    [ -n "$(mirror Debian)" ] || { echo "apt's sources name no Debian mirror to get $1 from" >&2; return 1; }
    for suite; do
        if [[ $suite == *-security ]]; then address=$(mirror Debian-Security); else address=$(mirror Debian); fi
        [ -z "$address" ] || echo "deb [signed-by=$DEBIAN_KEYRING] $address $suite main"
    done
}

# use_suites DIRECTORY SUITE...: from here on, suite_apt knows these suites alone, and keeps its state there.
use_suites() {
    apt_state=$1
    mkdir -p "$apt_state"/{lists/partial,cache,parts}
    source_lines "${@:2}" >"$apt_state/sources.list"
    suite_apt get -qq --error-on=any update
}

# suite_apt get|cache ARGUMENT...
suite_apt() {
    "apt-$1" -o "Dir::Etc::sourcelist=$apt_state/sources.list" -o "Dir::Etc::sourceparts=$apt_state/parts" \
        -o "Dir::State::Lists=$apt_state/lists" -o "Dir::Cache=$apt_state/cache" -o Dir::State::status=/dev/null \
        -o Dir::Cache::pkgcache=pkgcache.bin -o "Dir::Etc::preferences=/dev/null" \
        -o "Dir::Etc::preferencesparts=$apt_state/parts" -o APT::Default-Release= \
        -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" "${@:2}"
}

# in_root DIRECTORY [HOST_PATH...] -- COMMAND...: with /proc, /dev and those paths bound into it. The mounts are in a
# namespace of their own, and so end with the command.
in_root() {
    local user=()
    [ "$(id -u)" = 0 ] || user=(--map-root-user)
    # shellcheck disable=SC2016 # for the inner shell
    unshare "${user[@]}" --mount bash -ec '
        root=$1; shift
        mount --bind "$root" "$root"
        set -- /proc /dev "$@"
        while [ "$1" != -- ]; do
            mkdir -p "$root$1"
            mount --rbind "$1" "$root$1"
            shift
        done
        exec chroot "$root" "${@:2}"' in_root "$@"
}
