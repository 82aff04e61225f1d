# shellcheck shell=bash
# Tests in a root of another Debian release, which holds only what ./dev installs there.

ROOTS=${CACHE%/*}/lbrtrace-roots

make_root() {
    local suite=$1 root=$ROOTS/$1 suites=("$1") settings sources
    [ "$suite" = sid ] || suites+=("$suite-security")
    echo "Making a bare Debian $suite in $root"
    sources=$(source_lines "${suites[@]}")
    settings=$(apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)' || true)
    rm -rf --one-file-system "$root" "$root.new"
    quietly mmdebstrap --variant=apt --dpkgopt=force-unsafe-io --aptopt="${settings:-#}" "$suite" "$root.new" - \
        <<<"$sources"
    # No package may start a service on this machine.
    install -m 755 /dev/stdin "$root.new/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
    cp /etc/hosts "$root.new/etc/"
    mv "$root.new" "$root"
}

# run_in_root SUITE SCRIPT: in a clone of the working tree. The root shares this machine's kernels and guest slots.
run_in_root() (
    local root=$ROOTS/$1
    mkdir -p "$CACHE"
    [ -d "$root" ] || make_root "$1"
    clone_working_tree "$root/srv/lbrtrace"
    in_root "$root" /sys "$CACHE" -- env -u LBRTRACE_RECORDINGS -u TMPDIR PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 \
        "XDG_CACHE_HOME=${CACHE%/*}" bash -ec "cd /srv/lbrtrace; $2"
)

# prepare_root SUITE: holds its lock until the next call.
prepare_root() {
    [[ ${1:-} =~ ^[a-z]+$ ]] || usage_error
    [ "$(id -u)" = 0 ] || { echo "dev: installing into a Debian root needs root; run this with sudo" >&2; exit 1; }
    need roots
    mkdir -p "$ROOTS"
    exec 7>"$ROOTS/$1.lock"
    flock 7
}

# test_in SUITE [PART [ARGUMENT...]]: the root is kept, so a second run builds only what changed.
test_in() {
    local arguments=("${@:2}")
    prepare_root "${1:-}"
    echo "== ./dev test ${arguments[*]} in Debian $1"
    tally_run "[$1] " run_in_root "$1" "./dev test ${arguments[*]@Q}"
}

# test_readme SUITE [PART [ARGUMENT...]]: a machine that has the packages hides what goes wrong as they arrive.
test_readme() {
    local arguments=("${@:2}")
    prepare_root "${1:-}"
    echo "== the README's commands in a bare Debian $1"
    rm -rf --one-file-system "${ROOTS:?}/$1"
    tally_run "[$1] " run_in_root "$1" "./dev demo; ./dev test ${arguments[*]@Q}"
}
