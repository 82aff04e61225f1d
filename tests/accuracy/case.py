"""A failing command, and the kernel's condition that makes it fail."""
import re
from dataclasses import dataclass

from harness.source import Condition

NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
BLANK = r"(?:\s|/\*(?:[^*]|\*(?!/))*\*/)*"  # white space and comments


class Case:
    """`setup` is bash, run in an empty tmpfs with setup.sh; it cleans up with `defer`.

    Any of `conditions` is a right answer. There are several where kernels differ, or where a helper's test and the
    `if` around its call each tell the reason. `symbols` is for a module whose lines the rig lacks: the functions
    that the compiler may have put the condition in.
    """

    def __init__(self, name, errno, command, *conditions, setup="", symbols=()):
        self.name = name
        self.errno = errno
        self.command = command
        self.conditions = conditions
        self.setup = setup
        self.symbols = symbols

    def label(self, tree):
        """The conditions that this source tree has."""
        return [condition for condition in self.conditions if is_in(tree, condition)]


@dataclass(frozen=True)
class Entry:
    subject: str
    held_out: bool
    case: Case

    @property
    def name(self):
        return f"{self.subject}/{self.case.name}"


def is_in(tree, condition):
    try:
        return bool(condition.lines(tree))
    except (AssertionError, FileNotFoundError):
        return False


def as_pattern(text):
    return "[^;]*?".join(r"\s+".join(map(re.escape, part.split())) for part in text.split("..."))


def at(file, function, text, then=None):
    """The first place in `function` that reads `text`, and has `then` right after it.

    `...` stands for any part of one statement. `function` is a pattern, in which sys_NAME is a system call's body.
    """
    function = re.sub(r"\bsys_(\w+)", r"SYSCALL_DEFINE\\d(?=\\(\1\\b)", function)
    return Condition(file, f"(?:{function})", as_pattern(text) + (rf"(?={BLANK}{as_pattern(then)})" if then else ""))
