# shellcheck shell=bash
# Meson's build directories and the triggers.

# Tests set this: a warning must fail them, and must not stop a user whose compiler is newer than ours.
strict=false

# configure DIRECTORY [MESON_OPTION...]: Meson remembers what it did not find, so it has to look again whenever the
# options or the installed packages have changed.
configure() {
    local stamp=$1/configured-for state
    state=$(echo "$*"; stat -c %y /var/lib/dpkg/status 2>/dev/null; pkg-config --list-all 2>/dev/null | sort) || true
    if [ ! -f "$1/build.ninja" ]; then
        quietly meson setup "$@"
    elif [ "$state" != "$(cat "$stamp" 2>/dev/null)" ]; then
        quietly meson configure --clearcache "$1"
        quietly meson setup --reconfigure "$@"
    fi
    echo "$state" >"$stamp"
}

# compile DIRECTORY [TARGET...]
compile() { ninja -C "$1" -j "$(nproc)" --quiet "${@:2}" >&2; }

# Changing werror recompiles everything, so a user's build drops what a test has set only when it is in the way.
build() {
    need build
    if ! $strict && grep -qs -e ' -Werror ' build/build.ninja; then
        configure build -Dwerror=true
        ! compile build 2>/dev/null || return 0
    fi
    configure build -Dwerror=$strict
    compile build
}

build_triggers() {
    need triggers
    make -s -j "$(nproc)" -f tests/triggers/Makefile strict=$strict >&2
}

# As a shared library beside ASan's, UBSan ignores log_path.
configure_sanitized() {
    configure build-asan -Dwerror=true -Db_sanitize=address,undefined \
        "-Dc_link_args=-static-libasan -static-libubsan -no-pie"
}

build_sanitized() {
    configure_sanitized
    compile build-asan lbrtrace
}
