"""What really happened, without lbrtrace: the emulator's single-step log, and lines from addr2line."""
import re
import subprocess
from dataclasses import dataclass, replace

from .guest import LBR_32

# The kernel prints the first of several names, which can be the __pi_ one that its startup code uses.
LOG_LINE = re.compile(r"(0x\w+) (0x\w+) (\w+) (?:__pi_)?(\S+).* -> (?:__pi_)?(\S+)")
THUNK = re.compile(r"__x86_indirect_\w*thunk|\w+_return_thunk|srso_\w*safe_ret")
CALLS = ("rel_call", "ind_call")


@dataclass(frozen=True)
class Branch:
    source: int
    target: int
    kind: str
    source_name: str  # symbol+0xOFFSET/0xSIZE, as the kernel prints it
    target_name: str


def edges(branches):
    """Oracle branches in the form that `reported_edges` gives."""
    return [(hex(branch.source), hex(branch.target), branch.kind) for branch in branches]


def reported_edges(event):
    return [(entry.get("from", {}).get("addr"), entry.get("to", {}).get("addr"), entry["kind"])
            for entry in event["branches"]["entries"]]


def reported_places(event):
    return [entry[end] for entry in event["branches"]["entries"] for end in ("from", "to") if end in entry]


def reported_frames(place):
    """A place's file and line, and those of the call sites around it, in the form that `frames` gives."""
    return [(frame["file"], frame["line"]) for frame in [place, *place.get("inlined", [])] if "line" in frame]


def step(guest, command, before=""):
    """Every branch that the stepped tasks of `command` take with no probe attached, thunks folded."""
    log = guest.run(f"{before}\necho >/sys/kernel/debug/steplbr\n{command} >&2\ncat /sys/kernel/debug/steplbr",
                    lbr=LBR_32).stdout
    return read_log(log)


def read_log(log):
    return fold_thunks(Branch(int(source, 16), int(target, 16), *rest)
                       for source, target, *rest in LOG_LINE.findall(log))


def fold_thunks(branches):
    folded = []
    for branch in branches:
        if folded and THUNK.match(folded[-1].target_name):
            folded[-1] = replace(folded[-1], target=branch.target, target_name=branch.target_name)
        elif THUNK.match(branch.target_name):
            through = "ind_call" if branch.kind in CALLS else "ind_jmp"
            folded.append(replace(branch, kind=through if "indirect" in branch.target_name else "return"))
        else:
            folded.append(branch)
    return folded


def calls(branches, function):
    """Each call of `function`, from the branch into it to its return, in the order of their returns."""
    found, open_calls, depth = [], [], 0
    for index, branch in enumerate(branches):
        depth += branch.kind in CALLS
        if branch.target_name.startswith(f"{function}+0x0/"):
            open_calls.append((index, depth))
        if branch.kind == "return":
            while open_calls and open_calls[-1][1] == depth:
                found.append(branches[open_calls.pop()[0]:index + 1])
            depth -= 1
    return found


def function_of(name):
    """The function that owns a place that the kernel has named. A .cold part belongs to its function."""
    return re.sub(r"(\.cold(\.\d+)?)?\+0x.*", "", name)


def software_path(call, probed):
    """What probes on the functions in `probed` can see of one of `calls`, in the form of `reported_software_path`.

    The way in shows only if it is a direct call. A call or jump to any other function is one opaque edge.
    """
    entry, *branches = call
    path = [(*edge, False) for edge in edges([entry]) if entry.kind == "rel_call"]
    hidden_frames = 0
    for branch, edge in zip(branches, edges(branches)):
        if hidden_frames:
            hidden_frames += (branch.kind in CALLS) - (branch.kind == "return")
            continue
        opaque = branch.kind != "return" and function_of(branch.target_name) not in probed
        path.append((*edge, opaque))
        hidden_frames = int(opaque)
    return path


def reported_software_path(event):
    """Each edge and whether it is opaque."""
    return [(entry["from"].get("addr"), entry.get("to", {}).get("addr"), entry["kind"], entry.get("opaque", False))
            for entry in event["branches"]["entries"]]


def kaslr_slide(guest):
    running = guest.run("grep -m 1 ' _text$' /proc/kallsyms").stdout.split()[0]
    headers = subprocess.check_output(["readelf", "-lW", guest.vmlinux], text=True)
    return int(running, 16) - int(re.search(r"LOAD +\S+ +(\S+)", headers)[1], 16)


def frames(binary, addresses, section=None):
    """For each file address, its (file, line) and then those of the call sites it is inlined into."""
    command = ["addr2line", "-a", "-i", "-e", binary, *(["-j", section] if section else []), *map(hex, addresses)]
    found = []
    for line in subprocess.check_output(command, text=True).splitlines():
        if line.startswith("0x"):
            found.append([])
        elif position := re.match(r"(.*):([1-9]\d*)", line):
            found[-1].append((position[1], int(position[2])))
    return found


def assert_same_frames(place, expected):
    """addr2line prints the build directory in front of each file."""
    reported = reported_frames(place)
    assert [line for _, line in reported] == [line for _, line in expected], (place, expected)
    for (file, _), (path, _) in zip(reported, expected):
        assert path.endswith(file), (place, expected)


def assert_kernel_lines(guest, places):
    slide = kaslr_slide(guest)
    for place, expected in zip(places, frames(guest.vmlinux, [int(place["addr"], 16) - slide for place in places]),
                               strict=True):
        assert_same_frames(place, expected)
