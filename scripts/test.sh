# shellcheck shell=bash disable=SC2034,SC2119,SC2120 # build.sh reads $strict, and run_tests passes the arguments
# ./dev test: its parts, and what runs where. See docs/development.md.

REPORTS=build/test-reports

# occurrences REGEX FILE
occurrences() { { grep -soE "$1" "$2" || true; } | wc -l; }

test_lint() {
    local files linter
    mapfile -t files < <(project_files)
    prepare_lint
    for linter in "${LINTERS[@]}"; do
        echo "== ${linter/_/-}"
        if "lint_$linter" "${files[@]}"; then tally 0 1 0 0; else tally 1 0 1 0; fi
    done
}

test_unit() {
    local status=0 log=build-asan/meson-logs/testlog.txt
    echo "== unit tests"
    need build unit
    configure_sanitized
    rm -f $log
    CMOCKA_MESSAGE_OUTPUT=TAP UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
        meson test -C build-asan --print-errorlogs --timeout-multiplier 4 "$@" || status=$?
    tally $status "$(occurrences '^ok [0-9]+ - ' $log)" "$(occurrences '^not ok [0-9]+ - ' $log)" \
        "$(occurrences '^(not )?ok [0-9]+ # SKIP' $log)"
}

# fuzz_target SECONDS NAME: its log ends with its exit status.
fuzz_target() {
    local corpus=build-fuzz/corpus/$2 kept
    mkdir -p "$corpus"
    mapfile -t kept < <(find tests/fuzz/seeds -type d -name "$2")
    UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 "build-fuzz/tests/fuzz/$2_fuzz" -max_total_time="$1" \
        -timeout=20 -malloc_limit_mb=256 -artifact_prefix="$corpus-" "$corpus" "${kept[@]}" 2>"$corpus.log"
    echo "status $?" >>"$corpus.log"
}

# test_fuzz [SECONDS [NAME...]]: what a run finds stays in build-fuzz, and the next one goes on from there.
test_fuzz() {
    local seconds=${1:-10} names=("${@:2}") name log targets=()
    [[ $seconds =~ ^[1-9][0-9]*$ ]] || usage_error
    [ ${#names[@]} -gt 0 ] || mapfile -t names < <(basename -s _fuzz.c tests/fuzz/*_fuzz.c)
    for name in "${names[@]}"; do [ -f "tests/fuzz/${name}_fuzz.c" ] || usage_error; done
    echo "== fuzzing, $seconds s for each target"
    need build fuzz
    CC=clang configure build-fuzz -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
        -Dc_args=-fsanitize=fuzzer-no-link
    tests/fuzz/make_seeds.sh build-fuzz/corpus
    for name in "${names[@]}"; do targets+=("tests/fuzz/${name}_fuzz"); done
    compile build-fuzz "${targets[@]}"
    export -f fuzz_target
    # shellcheck disable=SC2016 # for the inner shell
    printf '%s\n' "${names[@]}" | xargs -n 1 -P "$(nproc)" bash -c 'fuzz_target "$@"' fuzz "$seconds"
    for name in "${names[@]}"; do
        log=build-fuzz/corpus/$name.log
        if [ "$(tail -n 1 "$log")" = "status 0" ]; then
            echo "$name: $(tail -n 2 "$log" | head -n 1)"
            tally 0 1 0 0
        else
            tail -n 80 "$log"
            tally 1 0 1 0
        fi
    done
}

test_build() {
    echo "== build, with warnings as errors"
    need build unit
    build
    build_triggers
    tally 0 1 0 0
}

prepare_pytest() {
    need build unit pytest
    build
    build_triggers
    mkdir -p $REPORTS
}

# plan_pytest DIRECTORY [ARGUMENT...]: builds the packages if a selected test needs them, and sets $spread.
# A file's tests share fixtures, so whole files go to whichever of two workers is free. Each has its own guest.
plan_pytest() {
    local files
    files=$(/usr/bin/python3 -m pytest -qq --collect-only -p no:cacheprovider -o "testpaths=$1" "${@:2}" 2>&1 |
        grep -oE '^tests/[^:]*\.py' | sort -u) || true
    spread=()
    [[ $files != *$'\n'* ]] || spread=(-n 2 --dist loadfile)
    [[ $files != *test_packages.py* ]] || ./dev package || tally 1 0 1 0
}

# run_pytest NAME DIRECTORY [ARGUMENT...]: files among the arguments replace the directory.
run_pytest() {
    rm -f "$REPORTS/$1.xml"
    /usr/bin/python3 -m pytest -q -o "testpaths=$2" -o "cache_dir=$REPORTS/$1.cache" \
        --junitxml "$REPORTS/$1.xml" "${spread[@]}" "${@:3}" 2>&1 | sed -u "s/^/[$1] /"
}

# tally_pytest NAME STATUS
tally_pytest() {
    local report=$REPORTS/$1.xml all bad left_out
    all=$(occurrences '<testcase ' "$report")
    bad=$(occurrences '<(failure|error) ' "$report")
    left_out=$(occurrences '<skipped ' "$report")
    tally "$2" $((all - bad - left_out)) "$bad" "$left_out"
}

test_host() {
    local status=0
    echo "== host tests"
    prepare_pytest
    plan_pytest tests/host "$@"
    run_pytest host tests/host "$@" || status=$?
    tally_pytest host $status
}

# in_guests KIND DIRECTORY [SERIES] [ARGUMENT...]: on one kernel, or on all, which queue for the cores.
in_guests() {
    local kind=$1 directory=$2 kernels=("${KERNELS[@]}") series status
    local -A runs
    shift 2
    if is_kernel "${1:-}"; then kernels=("$1"); shift; fi
    echo "== $kind tests on Linux ${kernels[*]} (the first run downloads about 1.2 GB for each)"
    need_apt "run guest tests, which use Debian's kernels"
    need guest
    need_promtool
    prepare_pytest
    plan_pytest "$directory" "$@"
    for series in "${kernels[@]}"; do
        # A background job would otherwise ignore Ctrl-C.
        (trap - INT; run_pytest "$kind-$series" "$directory" --kernel "$series" "$@") &
        runs[$series]=$!
    done
    for series in "${kernels[@]}"; do
        status=0
        wait "${runs[$series]}" || status=$?
        tally_pytest "$kind-$series" $status
    done
}

test_guest() { in_guests guest tests/guest "$@"; }

test_sanitized() {
    need build unit
    build_sanitized
    in_guests sanitized tests/guest/safety "$@" --sanitized
    [ $# -gt 0 ] || test_host tests/host/test_hostile_files.py --sanitized
}

# prefetch KERNEL...: downloads while other parts run. A guest waits for it, and meets any error again.
prefetch() {
    local name
    need guest
    (trap - INT; for name; do nice tests/rig/guest "$name" --prepare; done) >/dev/null 2>&1 &
}

# What a newcomer waits for.
test_default() {
    prefetch "${KERNELS[0]}"
    test_lint
    test_unit
    test_fuzz
    test_host
    test_guest "${KERNELS[0]}" -m "not slow"
}

# What CI adds. Each guest test has then run at least once, and the safety tests also sanitized and preempted.
test_more() {
    prefetch "${KERNELS[@]}"
    test_sanitized "${KERNELS[0]}" --preempt full
    test_host tests/host/test_hostile_files.py --sanitized
    test_guest newest -m every_kernel
    test_guest 6.1 -m "every_kernel and not slow"
    test_in trixie build
}

test_all() {
    local suite
    test_lint
    test_unit
    test_fuzz
    test_host
    test_guest
    test_guest "${KERNELS[0]}" --preempt full tests/guest/safety
    test_sanitized
    for suite in bookworm trixie; do test_readme $suite; done
    test_in sid host
}

soak() {
    unset DEBUGINFOD_URLS
    trap print_tally EXIT
    if [[ " $* " == *" --sanitized "* ]]; then
        need build unit
        build_sanitized
    fi
    in_guests soak tests/guest/safety/test_no_harm.py "$@" --soak --capture=no
}

run_tests() {
    local part=${1:-default}
    [[ " default more all build lint unit fuzz host guest sanitized in readme " == *" $part "* ]] || usage_error
    [[ $# -le 1 || " default more all build lint " != *" $part "* ]] || usage_error
    unset DEBUGINFOD_URLS
    strict=true
    trap print_tally EXIT
    "test_$part" "${@:2}"
}
