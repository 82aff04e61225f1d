"""No function that a hook itself runs can be traced, since its hits would be the tracer's own.

The emulator's log says which those are: they run in a system call only while it is hooked.
"""
import pytest

from harness import oracle
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

FUNCTION = "do_mprotect_pkey"
WIDE = "-k 'tcp_sendmsg*' -k 'tcp_rcv_*' -k 'tcp_v4_*'"
HOOKS = {
    "function": f"-k {FUNCTION} --suppress-lbr",
    "trampoline": f"-k {FUNCTION} --output-stack",
    "wide": f"-k {FUNCTION} {WIDE} --suppress-lbr --output-stack",
    "tracepoints": "-s mprotect -t raw_syscalls:sys_enter -t syscalls:sys_exit_mprotect --raw-tracepoint sys_exit "
                   "--suppress-lbr",
}


def entered(branches):
    return {oracle.function_of(branch.target_name) for branch in branches if "+0x0/" in branch.target_name}


@pytest.fixture(scope="module")
def unhooked(guest):
    return entered(oracle.step(guest, "mprotect; mprotect"))


@pytest.mark.parametrize("hook", HOOKS)
def test_what_a_hook_runs_is_refused(guest, unhooked, hook):
    """lbrtrace is stopped meanwhile, or the emulator would log the programs that it runs to read kernel memory."""
    start = f"""
        start_lbrtrace {HOOKS[hook]} --comm 'step*' -o /dev/null; defer stop_lbrtrace
        kill -STOP $lbrtrace_pid; defer kill -CONT $lbrtrace_pid
        until grep -q '^State:.T' /proc/$lbrtrace_pid/status; do sleep 0.05; done"""
    hooked = entered(oracle.step(guest, "mprotect", before=start))
    machinery = {name for name in hooked - unhooked if not name.startswith(("bpf_prog_", "bpf_trampoline_"))}
    assert machinery
    targets = " ".join(f"-k {name}" for name in sorted(machinery))
    plan = guest.trace(f"--dry-run --suppress-lbr --kfunc-all-kmods -k {FUNCTION} {targets}", lbr=LBR_32)
    assert [target["probe"] for target in plan.of_type("probe") if target.get("module") != "steplbr"] == [FUNCTION]
