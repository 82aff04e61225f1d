"""The arguments and results of random functions, in four builds and two languages. The source is the oracle."""
import subprocess

import pytest

from harness import signatures

FUNCTIONS = 40
COMPILERS = {"c": ("gcc", "clang"), "cc": ("g++", "clang++")}
BUILDS = [(language, compiler, level) for language, both in COMPILERS.items() for compiler in both
          for level in ("O0", "O2")]


def faults(function, event, is_optimized):
    """A value may be missing only for a reason, and must then be marked."""
    # Clang leaves an unused class out of the DWARF, and then the ABI cannot be applied.
    described = [parameter for parameter in function.parameters if parameter.is_used or parameter.name in event["args"]]
    is_whole = described == function.parameters
    for parameter in described:
        seen, is_struct = event["args"][parameter.name], isinstance(parameter.value, dict)
        may_lack = (parameter.type in signatures.IN_FLOAT_REGISTERS or not is_whole
                    or is_optimized and (function.is_static or is_struct or not parameter.is_used))
        # An optimizing caller does not fill in a struct that is never read.
        was_passed = parameter.is_used or not (is_optimized and is_struct)
        if was_passed and seen != parameter.value and not (may_lack and parameter.name in event.get("unreadable", [])):
            yield function.name, parameter, seen
    may_lack = (function.result.type in signatures.IN_FLOAT_REGISTERS or not is_whole
                or is_optimized and function.is_static)
    if event.get("retval") != function.result.value and not ("retval" not in event and may_lack):
        yield function.name, function.result, event.get("retval")


@pytest.mark.parametrize("build", BUILDS, ids=lambda build: "-".join(build[1:]))
def test_no_value_differs_from_what_was_passed(guest, build):
    language, compiler, level = build
    source, functions = signatures.generate(BUILDS.index(build), FUNCTIONS, language == "cc")
    (guest.shared / f"made.{language}").write_text(source)
    name = f"made-{compiler}-{level}"
    subprocess.run([compiler, f"-{level}", "-g", "-w", f"made.{language}", "-o", name], cwd=guest.shared, check=True)
    events = guest.trace(f"-u './{name}:made_*' --suppress-lbr -- ./{name}", before="cd $SHARED").events
    assert len(events) == FUNCTIONS
    assert [fault for pair in zip(functions, events) for fault in faults(*pair, level != "O0")] == []
    shown = [event["args"][each.name] is not None for function, event in zip(functions, events)
             for each in function.parameters if each.is_used and each.type not in signatures.IN_FLOAT_REGISTERS]
    assert sum(shown) > 0.75 * len(shown)
