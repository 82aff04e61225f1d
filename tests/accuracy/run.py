"""Running cases in a guest."""
import errno
import os
import re

from harness import ROOT

from .verdict import UNSURE, Verdict, judge

OUTPUTS = ["why.json", "why.log", "why.lbr"]


def run_case(guest, case, script):
    return guest.run(f". {ROOT}/tests/accuracy/setup.sh\n{{\nin_scratch\n{case.setup}\n}} >&2\n{script}", timeout=300)


def measure(guest, entry):
    """What `lbrtrace why` makes of the command. Leaves OUTPUTS in the guest's shared folder."""
    for name in OUTPUTS:
        (guest.shared / name).write_text("")
    try:
        done = run_case(guest, entry.case, f"""
            rm $SHARED/why.lbr
            SECONDS=0
            lbrtrace why --format json -o $SHARED/why.json -w $SHARED/why.lbr \\
                -- {entry.case.command} &>$SHARED/why.log || true
            echo $SECONDS""")
        return judge(entry, guest.source, guest.read("why.json"), int(done.stdout))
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
