# shellcheck shell=bash
# One count of results for a whole run, printed as its last line. A part that dies counts as a failure.

passed=0 failed=0 skipped=0

# tally STATUS PASSED FAILED SKIPPED
tally() {
    passed=$((passed + $2)) failed=$((failed + $3)) skipped=$((skipped + $4))
    [ "$1" = 0 ] || [ "$3" != 0 ] || failed=$((failed + 1))
}

# tally_run PREFIX COMMAND...: adds the count of a command that ends with its own.
tally_run() {
    local log status=0 count='^([0-9]+) passed, ([0-9]+) failed(, ([0-9]+) skipped)?$'
    log=$(mktemp)
    # In the background, since a function that is tested for failure would ignore set -e.
    (trap - INT; "${@:2}" 2>&1 | tee "$log" | sed -u "s/^/$1/") &
    wait $! || status=$?
    if [[ $(tail -n 1 "$log") =~ $count ]]; then
        tally $status "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}" "${BASH_REMATCH[4]:-0}"
    else
        tally 1 0 0 0
    fi
    rm "$log"
}

# For `trap ... EXIT`: a build that fails ends the script early, and must still end in the tally.
print_tally() {
    local status=$? line
    tally $status 0 0 0
    line="$passed passed, $failed failed"
    [ "$skipped" = 0 ] || line+=", $skipped skipped"
    echo "$line"
    exit $((failed > 0))
}
