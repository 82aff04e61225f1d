"""One long-lived QEMU guest that runs shell scripts for the tests."""
import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

from . import BUILD, ROOT, SANITIZED_BUILD, TRIGGERS
from .result import Result

# The machines that the emulator can play, as arguments of emulate-lbr.
NO_LBR = "depth=0"
LBR_32 = "depth=32"
LBR_16_STALE = "depth=16 stale=1"
LBR_MUTE = "mute=1"


@dataclass(frozen=True)
class Machine:
    """A CPU's vendor and model, the mitigations that it gets, and its LBR."""
    cpu: str
    cmdline: str
    lbr: str


# The kernel picks mitigations by these numbers. With retbleed=stuff it crashes on a CPU without cmpxchg16b.
MACHINES = {
    "skylake": Machine("GenuineIntel,family=6,model=85", "spectre_v2=retpoline retbleed=off", LBR_32),
    "skylake-stuffed": Machine("GenuineIntel,family=6,model=85 -global x86_64-cpu.cx16=on",
                               "spectre_v2=retpoline retbleed=stuff", LBR_32),
    "broadwell": Machine("GenuineIntel,family=6,model=79", "spectre_v2=retpoline", "depth=16"),
    "arch-lbr": Machine("GenuineIntel,family=6,model=143", "mitigations=off", "depth=32 arch=1 stale=1"),
    "zen-4": Machine("AuthenticAMD,family=25,model=17", "spec_rstack_overflow=safe-ret",
                     f"{LBR_16_STALE} no_call_stack=1"),
}

RIG = ROOT / "tests/rig/guest"
BOOTS_MAX = 3
KERNEL_TROUBLE = re.compile(r"WARNING:(?! See http)|BUG:|Oops|Call Trace:|general protection|detected stall|UBSAN:")


class Guest:
    """Boots on first use, and again after a script has crashed, hung or soiled it.

    The guest sees the host's files as they were when it first read them, and its own writes vanish with it.
    Only `shared`, which scripts know as $SHARED, is live in both directions.
    """

    def __init__(self, kernel, sanitized=False, preempt=None):
        self.kernel = kernel
        self.preempt = preempt
        self.sanitized = sanitized
        self._directory = Path(tempfile.mkdtemp(prefix="lbrtrace-guest-"))
        self._io = self._directory / "io"
        self.shared = self._io / "shared"
        self.shared.mkdir(parents=True)
        self._rig = self._port = self._replies = self._lbr = self._machine = None
        self._jobs = 0

    def run(self, script, timeout=120, lbr=NO_LBR, status=0):
        """Runs a bash script under `set -e`, with tests/rig/helpers.sh, on the machine that `lbr` describes.

        Fails on another exit status (None takes any), on trouble in dmesg, on probes left behind, and on a
        sanitizer's report.
        """
        if not self._rig:
            self._boot()
        if lbr != self._lbr:
            self._run_job(f"emulate-lbr {lbr}", 120).expect(0)
            self._lbr = lbr
        return self._run_job(script, timeout).expect(status)

    def trace(self, arguments, before="", during=None, **options):
        """Runs `lbrtrace --format json ARGUMENTS` after the script `before`.

        With `during`, it traces in the background while that script runs, and is then interrupted.
        """
        command = f"lbrtrace --format json {arguments}"
        if during is not None:
            command = f"start_{command}\n{{\n{during}\n}} >&2\nstop_lbrtrace"
        return self.run(f"{{\n{before or ':'}\n}} >&2\n{command}", **options)

    @contextlib.contextmanager
    def playing(self, machine):
        """Boots anew as that machine. Scripts still have to ask for its LBR."""
        self.power_off()
        self._machine = machine
        try:
            yield machine
        finally:
            self.power_off()
            self._machine = None

    def read(self, name):
        """What a script wrote to a file in $SHARED, as a result."""
        return Result.from_bytes(0, (self.shared / name).read_bytes(), b"")

    def probed_functions(self, arguments, before=""):
        """The plan's record of each function that the software engine would probe, by name."""
        plan = self.trace(f"--dry-run {arguments}", before=before)
        return {record["function"]: record for record in plan.of_type("function")}

    @functools.cached_property
    def _cache(self):
        subprocess.run([RIG, self.kernel, "--prepare"], stdin=subprocess.DEVNULL, check=True)
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lbrtrace-rig" / self.kernel

    @property
    def series(self):
        """The first two numbers of the release, also of the kernel "newest"."""
        return re.match(r"config-(\d+\.\d+)", next(self._cache.glob("boot/config-*")).name)[1]

    @property
    def debug_directory(self):
        """Where the host keeps what the guest sees as /usr/lib/debug."""
        return self._cache / "usr/lib/debug"

    @property
    def source(self):
        """Where the host keeps what the guest sees as /usr/src/linux-source-SERIES."""
        return self._cache / f"usr/src/linux-source-{self.series}"

    @property
    def config(self):
        return next(self._cache.glob("boot/config-*")).read_text()

    @property
    def has_kprobe_multi(self):
        return "CONFIG_FPROBE=y" in self.config

    @property
    def preempts(self):
        """Whether the kernel now preempts its own code at any place."""
        return bool(re.search(r"\((full|lazy)\)", self.run("cat /sys/kernel/debug/sched/preempt").stdout))

    @property
    def vmlinux(self):
        return next(self.debug_directory.glob("boot/vmlinux-*"))

    def close(self):
        self.power_off()
        shutil.rmtree(self._directory)

    def power_off(self):
        """The next script gets a fresh guest."""
        if self._rig:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._rig.pid, signal.SIGTERM)
            self._rig.wait()
        for stream in self._replies, self._port:
            if stream:
                stream.close()
        self._rig = self._port = self._replies = None

    def _boot(self):
        """A kernel now and then stalls while QEMU boots it. Nothing has been traced by then, so it is replaced."""
        log = self._io / "boot.log"
        for _ in range(BOOTS_MAX):
            self._power_on()
            trouble = KERNEL_TROUBLE.search(log.read_text(errors="replace"))
            if not trouble:
                return
            warnings.warn(f"the kernel said {trouble[0]!r} while booting")
            self.power_off()
        self._abandon(f"the kernel complained in each of {BOOTS_MAX} boots", log)

    def _power_on(self):
        address = self._directory / "port"
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen()
            self._start_rig(address)
            self._port = self._accept(listener)
        self._replies = self._port.makefile()
        self._lbr = NO_LBR
        self._await_reply(180, "while booting")

    def _start_rig(self, address):
        port = f"-device virtio-serial -chardev socket,id=jobs,path={address} -device virtserialport,chardev=jobs"
        disk = "-blockdev null-co,node-name=disk,size=67108864,read-zeroes=on -device virtio-blk-pci,drive=disk"
        environment = dict(os.environ, GUEST_IO=str(self._io), GUEST_TIMEOUT="0",
                           GUEST_QEMU=f"{port} {disk} {os.environ.get('GUEST_QEMU', '')}")
        if self.preempt:
            environment["GUEST_CMDLINE"] = f"preempt={self.preempt} {os.environ.get('GUEST_CMDLINE', '')}"
        if self._machine:
            environment["GUEST_QEMU"] += f" -cpu qemu64,vendor={self._machine.cpu}"
            environment["GUEST_CMDLINE"] = f"{self._machine.cmdline} {environment.get('GUEST_CMDLINE', '')}"
        path = shlex.quote(f"{SANITIZED_BUILD if self.sanitized else BUILD}:{TRIGGERS}")
        command = f"PATH={path}:$PATH SHARED=/run/io/shared tests/rig/serve"
        with open(self._directory / "rig.log", "wb") as log:
            self._rig = subprocess.Popen([RIG, self.kernel, command], cwd=ROOT, env=environment,
                                         stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def _accept(self, listener):
        """No time limit: the rig may be downloading a kernel or waiting for a free core."""
        listener.settimeout(1)
        while self._rig.poll() is None:
            with contextlib.suppress(TimeoutError):
                return listener.accept()[0]
        self._abandon("the guest did not start", self._directory / "rig.log")

    def _await_reply(self, timeout, doing, *logs):
        self._port.settimeout(timeout)
        try:
            reply = self._replies.readline()
        except TimeoutError:
            self._abandon(f"no answer for {timeout} s {doing}", *logs, self._io / "console")
        except ConnectionError:
            reply = ""
        if not reply:
            self._abandon(f"the guest crashed {doing}", *logs, self._io / "output", self._io / "console")
        return reply

    def _run_job(self, script, timeout):
        self._jobs += 1
        job = self._io / f"job-{self._jobs}"
        job.mkdir()
        (job / "script").write_text(script + "\n")
        self._port.sendall(f"{job.name}\n".encode())
        status = int(self._await_reply(timeout, f"in:\n{script}", job / "stdout", job / "stderr"))
        if KERNEL_TROUBLE.search((job / "dmesg").read_text(errors="replace")):
            self._abandon(f"the kernel complained in:\n{script}", job / "dmesg")
        if (job / "leftovers").read_bytes():
            self._abandon(f"left behind by:\n{script}", job / "leftovers", job / "stderr")
        reports = (job / "sanitizers").read_text(errors="replace")
        assert not reports, f"{reports[:6000]}\nin:\n{script}"
        return Result.from_bytes(status, (job / "stdout").read_bytes(), (job / "stderr").read_bytes())

    def _abandon(self, reason, *logs):
        tails = [f"--- {log.name}\n{log.read_text(errors='replace')[-6000:]}" for log in logs if log.exists()]
        self.power_off()
        raise AssertionError("\n".join([reason, *tails]))
