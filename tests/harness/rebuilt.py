"""Checks paths from the emulated LBR against the single-step log of the very run that they are from."""
from collections import defaultdict
from dataclasses import dataclass

from . import oracle


@dataclass(frozen=True)
class Checked:
    event: dict
    truth: list  # of oracle.Branch, from the function's first to its return
    agrees: bool

    @property
    def entries(self):
        return [entry for entry in self.event["branches"]["entries"] if entry["depth"] >= 0]


def hooked_calls(log, function):
    """The branches of each call that a trampoline made of the function's body."""
    found = []
    for index, branch in enumerate(log):
        name, _, offset = branch.target_name.partition("+")
        if branch.kind == "rel_call" and name.endswith(function) and offset.split("/")[0] in ("0x5", "0x9"):
            found.append(log[index + 1:end_of_call(log, index) + 1])
    return found


def end_of_call(log, index):
    """The position of the return from the call or tail jump at `index`, or the last if stepping ended before."""
    depth = 1
    while depth and index + 1 < len(log):
        index += 1
        depth += (log[index].kind in oracle.CALLS) - (log[index].kind == "return")
    return index


def is_same(entry, branch, is_last):
    """The last return goes to the trampoline, which lbrtrace hides."""
    source, target = (int(entry.get(end, {}).get("addr", "0"), 16) for end in ("from", "to"))
    return (entry["kind"] == branch.kind and source in (0, branch.source)
            and (target - branch.target in range(17) or not target or is_last))


def agrees(path, entries, truth):
    """Whether the entries are those of the truth, in order, with others in between only at a gap."""
    starts = {0}
    for shown, entry in enumerate(entries):
        if starts and (entry.get("gap") or not (shown or path["complete"])):
            # A return whose way is not known shows as its start before the gap, and its end after it.
            is_other_half = shown and "addr" not in entry.get("from", {}) and "to" not in entries[shown - 1]
            starts = range(min(starts) - bool(is_other_half), len(truth))
        starts = {(end_of_call(truth, at) if entry.get("opaque") else at) + 1 for at in starts
                  if at < len(truth) and is_same(entry, truth[at], at + 1 == len(truth))}
    return len(truth) in starts or bool(starts and path.get("ends_in_gap"))


def trace_and_check(guest, arguments, command, lbr, before=""):
    trace = guest.trace(arguments, before=before, lbr=lbr, timeout=600, during=f"""
        echo >/sys/kernel/debug/steplbr
        {command}
        cat /sys/kernel/debug/steplbr >$SHARED/steps""")
    log = oracle.read_log(guest.read("steps").stdout)
    by_probe = defaultdict(list)
    for event in trace.events:
        by_probe[event["probe"]].append(event)
    checked = []
    for probe, events in by_probe.items():
        for event, truth in zip(events, hooked_calls(log, probe)):
            entries = Checked(event, truth, False).entries
            checked.append(Checked(event, truth, not entries or agrees(event["branches"], entries, truth)))
    return checked
