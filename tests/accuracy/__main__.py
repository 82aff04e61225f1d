"""./dev accuracy"""
import argparse
import contextlib
import fnmatch
import os
import shutil
import sys
from pathlib import Path

from harness.guest import Guest

from .corpus import CORPUS
from .run import OUTPUTS, check, measure, measure_values
from .values import value_figures
from .verdict import WRONG, figures

LABELLED_KERNELS = ["6.12", "newest"]
KERNELS = [*LABELLED_KERNELS, "6.1"]


def matches(entry, glob):
    names = [entry.name, entry.subject, entry.case.name, "held-out" if entry.held_out else "development"]
    return bool(fnmatch.filter(names, glob))


def check_all(guest, entries):
    good = 0
    for entry in entries:
        try:
            fails, said = check(guest, entry.case)
        except AssertionError as trouble:
            fails, said = False, trouble
        good += fails
        print(f"{entry.name:34} {'ok' if fails else 'BROKEN':6} {entry.case.errno:15} {said}", flush=True)
    print(f"\n{good} of {len(entries)} commands fail with their errno on Linux {guest.series}")
    return good == len(entries)


def those_that_apply(guest, entries):
    """Another kernel may lack a case's condition, or the feature that it needs."""
    def applies(case):
        try:
            return case.label(guest.source) and check(guest, case)[0]
        except AssertionError:
            return False

    kept = [entry for entry in entries if applies(entry.case)]
    print(f"{len(kept)} of {len(entries)} cases have their condition and errno in Linux {guest.series}", flush=True)
    return kept


def measure_all(guest, entries, folder, values):
    verdicts = []
    for entry in entries:
        verdicts.append((measure_values if values else measure)(guest, entry))
        print(verdicts[-1], flush=True)
        for name in OUTPUTS if folder else []:
            shutil.copy(guest.shared / name, folder / name.replace("why", entry.case.name))
    print(f"\nLinux {guest.series}, no LBR", *(value_figures if values else figures)(verdicts), sep="\n")
    return all(verdict.word != WRONG for verdict in verdicts)


def main():
    parser = argparse.ArgumentParser(prog="./dev accuracy", usage="%(prog)s [KERNEL] [OPTION...] [CASE...]")
    parser.add_argument("globs", nargs="*", metavar="CASE",
                        help="a glob for a name, a subject, SUBJECT/NAME, development or held-out")
    parser.add_argument("--check", action="store_true", help="only check that each command fails with its errno")
    parser.add_argument("--values", action="store_true", help="hide symbols and source, and judge names and values")
    parser.add_argument("--list", action="store_true", help="only list the cases")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep each case's output, JSON and recording")
    options = parser.parse_intermixed_args()
    kernel = options.globs.pop(0) if options.globs and options.globs[0] in KERNELS else KERNELS[0]
    for glob in options.globs:
        if not any(matches(entry, glob) for entry in CORPUS):
            parser.error(f"no case matches {glob}")
    entries = [entry for entry in CORPUS if any(matches(entry, glob) for glob in options.globs or ["*"])]
    if options.list:
        for entry in entries:
            print(f"{entry.name:34} {entry.case.errno:15} {entry.case.command}")
        return True
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    os.environ.pop("DEBUGINFOD_URLS", None)
    with contextlib.closing(Guest(kernel)) as guest:
        if options.check:
            return check_all(guest, entries)
        if kernel not in LABELLED_KERNELS:
            entries = those_that_apply(guest, entries)
        return measure_all(guest, entries, options.save, options.values)


sys.exit(0 if main() else 1)
