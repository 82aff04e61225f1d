"""Runs lbrtrace in a restricted place of the guest, and checks that the place is the same afterwards."""
import errno
import subprocess
import tempfile
from pathlib import Path

from . import BUILD
from .result import Result

# The trigger makes four such calls.
FAILURES = "-k do_mprotect_pkey --errors"
EINVALS = [-errno.EINVAL] * 4
RECORDING = "/run/open/recording"

PRELUDE = """
. tests/rig/helpers.sh
surroundings() {
    cat /proc/self/mounts /proc/sys/kernel/{kptr_restrict,perf_event_paranoid,unprivileged_bpf_disabled} \\
        /sys/kernel/security/lockdown 2>&1 || true
}
set_for_now() {
    local file=/proc/sys/kernel/$1
    defer "echo $(<$file) >$file"
    echo $2 >$file
}
keep() {
    local name=$1 status=0
    shift
    "$@" >$RESULTS/$name.out 2>$RESULTS/$name.err || status=$?
    echo $status >$RESULTS/$name.status
}
"""
UNCHANGED = '[ "$found" = "$(surroundings)" ] || { echo "a mount or a setting has changed" >&2; exit 1; }'


def as_user(*capabilities):
    """A prefix that runs a command as nobody, with only those capabilities."""
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return f"setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps {granted} --ambient-caps {granted}"


def every_verb(arguments=FAILURES, command="mprotect"):
    """The arguments of trace, stat, record and doctor, for visit()."""
    return {"trace": f"{arguments} -- {command}", "stat": f"stat {arguments} --by pid -- {command}",
            "record": f"record -w {RECORDING} {arguments} -- {command}", "doctor": "doctor"}


def visit(guest, runs, prefix="", before="", enter="", script="", **options):
    """Runs `PREFIX lbrtrace ARGUMENTS` for each of `runs`, and returns the results under the same names.

    `before` runs first, and `script`, which may call `keep NAME COMMAND...`, last; all in a shell that the command
    `enter` starts. The result of "record" has what `report` reads from the recording as its output.
    """
    folder = Path(tempfile.mkdtemp(dir=guest.shared))
    lines = [PRELUDE, before, "found=$(surroundings)"]
    for name, arguments in runs.items():
        verb, _, rest = arguments.partition(" ") if arguments[0] != "-" else ("trace", "", arguments)
        lines.append(f"keep {name} {prefix} lbrtrace {verb} {'' if verb == 'record' else '--format json'} {rest}")
    (folder / "script").write_text("\n".join([*lines, UNCHANGED, script, ""]))
    guest.run(f"""
        export RESULTS=$SHARED/{folder.name}
        mkdir -m 777 /run/open
        defer rm -r /run/open
        {enter} bash -e $RESULTS/script
        [ ! -s {RECORDING} ] || cp {RECORDING} $RESULTS/recording""", **options)
    if (folder / "recording").exists():
        with open(folder / "record.out", "wb") as output:
            subprocess.run([BUILD / "lbrtrace", "report", "--format", "json", folder / "recording"], stdout=output,
                           check=True)
    return {path.stem: Result.from_bytes(int(path.read_text()), path.with_suffix(".out").read_bytes(),
                                         path.with_suffix(".err").read_bytes())
            for path in folder.glob("*.status")}


def results_of(result):
    return [event["retval"] for event in result.expect(0).events]


def assert_every_verb_works(seen, saying=None):
    """`saying` is in one notice of each."""
    assert results_of(seen["trace"]) == results_of(seen["record"]) == EINVALS, seen
    assert [row["count"] for row in seen["stat"].expect(0).of_type("stat")] == [len(EINVALS)]
    seen["doctor"].expect(0)
    for verb in ("trace", "stat", "record") if saying else ():
        assert len(seen[verb].notices(saying)) == 1, seen[verb]


def assert_refused(result, cause, fix):
    message, advice = result.expect(1).stderr.splitlines()[-2:]
    assert "error: " in message and cause in message and fix in advice and not result.stdout, result


def assert_every_verb_is_refused(seen, check, cause, fix):
    for verb in "trace", "stat", "record":
        assert_refused(seen[verb], cause, fix)
    lack = lacks(seen["doctor"].expect(1))[check]
    assert cause in lack["detail"] and fix in lack["fix"]


def lacks(doctor):
    """The checks that were tried and failed, by name; but for kprobe.multi, which depends on the kernel's build."""
    return {check["name"]: check for check in doctor.of_type("check")
            if not check["ok"] and check.get("tried", True) and check["name"] != "kprobe_multi"}


def path_sources(result):
    """Of the events; None stands for one without a path."""
    return {event.get("branches", {}).get("source") for event in result.expect(0).events}
