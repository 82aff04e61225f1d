"""Running cases in a guest."""
import errno
import os
import re

from harness import ROOT

from .values import UNNAMED, ValueVerdict, judge_values
from .verdict import UNSURE, Verdict, judge

OUTPUTS = ["why.json", "why.log", "why.lbr"]
HIDE_SYMBOLS = 'for top in /usr/lib/debug /usr/src; do mount -t tmpfs none $top; defer "umount $top"; done'


def run_case(guest, case, script):
    return guest.run(f". {ROOT}/tests/accuracy/setup.sh\n{{\nin_scratch\n{case.setup}\n}} >&2\n{script}", timeout=300)


def ask_why(guest, case, before=""):
    """The JSON of `lbrtrace why`, and the seconds that it took. Leaves OUTPUTS in the guest's shared folder."""
    for name in OUTPUTS:
        (guest.shared / name).write_text("")
    done = run_case(guest, case, f"""{before}
        rm $SHARED/why.lbr
        SECONDS=0
        lbrtrace why --format json -o $SHARED/why.json -w $SHARED/why.lbr -- {case.command} &>$SHARED/why.log || true
        echo $SECONDS""")
    return guest.read("why.json"), int(done.stdout)


def measure_values(guest, entry):
    try:
        return judge_values(entry, ask_why(guest, entry.case, HIDE_SYMBOLS)[0])
    except (AssertionError, ValueError) as trouble:
        guest.power_off()
        return ValueVerdict(entry, UNNAMED, None, 0, f"no answer: {trouble}")


def measure(guest, entry):
    try:
        return judge(entry, guest.source, *ask_why(guest, entry.case))
    except (AssertionError, ValueError) as trouble:
        # Its clean-up may not have run.
        guest.power_off()
        return Verdict(entry, UNSURE, None, 0, f"no answer: {trouble}")


def check(guest, case):
    """Whether the command fails twice with its errno, and what it printed. Does not run lbrtrace."""
    words = os.strerror(getattr(errno, case.errno))
    # Some programs put the errno in words of their own, so then strace has to tell.
    done = run_case(guest, case, f"""
        tracer=()
        for _ in 1 2; do
            status=0
            said=$("${{tracer[@]}}" {case.command} 2>&1) || status=$?
            printf '%s\\0' $status "$said"
            [[ $said == *"{words}"* ]] || tracer=(strace -f -o /run/strace.log)
        done
        [ ${{#tracer[@]}} = 0 ] || grep -E '(= -1 |error=-)E' /run/strace.log || true""")
    status, said, status_again, said_again, failures = done.stdout.split("\0")
    has_errno = words in said or case.errno in re.findall(r"(?:= -1 |error=-)(E\w+)", failures)
    same = (status, re.sub(r"\d+", "", said)) == (status_again, re.sub(r"\d+", "", said_again))
    return status != "0" and has_errno and same, " ".join(said.split())
