# shellcheck shell=bash
# ./dev lint. Each linter takes any files and picks its own from them.
# The clang tools change their verdicts between versions, so they are of one that Debian 12 and 13 both have.

LINTERS=(clang_format clang_tidy shellcheck flake8)

project_files() { find dev .ci packaging scripts src tests -type f ! -path '*/__pycache__/*' | sort; }

# matching REGEX FILE...
matching() { printf '%s\n' "${@:2}" | grep -E "$1" || true; }

lint_clang_format() { matching '\.[ch]$' "$@" | xargs -r clang-format-19 --dry-run --Werror; }

lint_flake8() { matching '\.py$' "$@" | xargs -r /usr/bin/python3 -m flake8; }

lint_shellcheck() {
    { grep -lE '^(#!/bin/(ba|busybox )?sh|# shellcheck shell=)' "$@" || true; } | xargs -r shellcheck -x
}

# Meson knows the flags of the product and the unit tests; BPF programs and triggers are built without it.
tidy_file() {
    local flags=() output
    case $1 in
    tests/rig/*) return 0 ;; # kernel modules, which compile only against a guest's headers
    *.bpf.c | src/bpf/*)
        flags=(-- -target bpf -O2 -D__TARGET_ARCH_x86 -Isrc -idirafter "/usr/include/$(gcc -print-multiarch)")
        ;;
    packaging/*) flags=(-- -std=gnu11 -D_GNU_SOURCE) ;;
    tests/bench/* | tests/triggers/* | tests/programs/* | tests/guest/* | tests/fuzz/sample.c) flags=(-- -std=gnu11) ;;
    esac
    output=$(clang-tidy-19 --quiet -p build-asan "$1" "${flags[@]}" 2>&1) || { echo "$output"; return 1; }
}

lint_clang_tidy() {
    export -f tidy_file
    # shellcheck disable=SC2016 # for the inner shell
    matching '\.c$' "$@" | xargs -r -n 1 -P "$(nproc)" bash -c 'tidy_file "$1"' tidy
}

# clang-tidy needs the compile commands and the generated headers.
prepare_lint() {
    need build lint
    configure_sanitized
    ninja -C build-asan -t targets all | sed -n 's/^\([^:]*\.h\): CUSTOM_COMMAND.*/\1/p' |
        xargs -r ninja -C build-asan >&2
}

lint() {
    local files=("$@") linter status=0
    [ $# -gt 0 ] || mapfile -t files < <(project_files)
    prepare_lint
    for linter in "${LINTERS[@]}"; do
        "lint_$linter" "${files[@]}" || status=1
    done
    return $status
}
