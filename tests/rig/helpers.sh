# shellcheck shell=bash
# Functions that every script of a guest test may call.

# defer COMMAND: run it when the script ends, however it ends; the latest first.
defer() {
    deferred="$*; ${deferred:-}"
    trap 'set +e; eval "$deferred"' EXIT
}

# start_lbrtrace ARGUMENT...: run it in the background and return once it is tracing.
# If it ends before that, so does the script, with its status.
start_lbrtrace() {
    local line fifo=/run/notices-$BASHPID-$RANDOM
    mkfifo "$fifo"
    # The shell would have a background command ignore SIGINT.
    env --default-signal=INT lbrtrace "$@" 2>"$fifo" &
    lbrtrace_pid=$!
    exec {lbrtrace_notices}<"$fifo"
    while IFS= read -r -u "$lbrtrace_notices" line; do
        printf '%s\n' "$line" >&2
        [[ $line != 'lbrtrace: tracing'* ]] || return 0
    done
    wait "$lbrtrace_pid"
    exit
}

# wait_lbrtrace: wait until it ends by itself, and return its status.
wait_lbrtrace() {
    cat <&"$lbrtrace_notices" >&2
    wait "$lbrtrace_pid"
}

# stop_lbrtrace [SIGNAL]: end it as Ctrl-C does, and return its status.
stop_lbrtrace() {
    kill -"${1:-INT}" "$lbrtrace_pid" 2>/dev/null || true
    wait_lbrtrace
}

# attach_xdp NAME: put build/triggers/NAME.bpf.o on loopback for this script, pinned at /sys/fs/bpf/NAME.
attach_xdp() {
    bpftool prog load "build/triggers/$1.bpf.o" "/sys/fs/bpf/$1"
    defer "ip link set lo xdpgeneric off; rm -f /sys/fs/bpf/$1"
    ip link set lo xdpgeneric pinned "/sys/fs/bpf/$1"
}
