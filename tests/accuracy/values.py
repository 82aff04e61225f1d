"""Judging the test and the values of an answer that had no debug symbols and no source."""
import re
from dataclasses import dataclass

from .case import Entry
from .constants import CONSTANTS

NAMED, GUESSED, UNNAMED, WRONG = "named", "guessed", "unnamed", "WRONG"
NO_NAME = re.compile(r"\b(r[abcd]x|r[sd]i|rbp|r\d+|local|unknown)\b|\*\(u\d+ \*\)")


@dataclass(frozen=True)
class ValueVerdict:
    entry: Entry
    word: str
    runs: int | None
    checked: int  # how many of its values have a label
    answer: str

    def __str__(self):
        return f"{self.entry.name:34} {self.word:7} {self.runs or '-'} runs  {self.answer}"


def labelled(case, values):
    """Each value that has a label, with the numbers that it may be."""
    for pattern, numbers in CONSTANTS.get(case.name, {}).items():
        for value in values:
            if re.search(rf"(^|\W)({pattern})$", value["expr"]):
                yield value, numbers if isinstance(numbers, set) else {numbers}


def judge_values(entry, result):
    """`result` holds the JSON of `lbrtrace why`. Only its first cause counts."""
    runs = next((summary.get("runs") for summary in result.of_type("summary")), None)
    why = next(iter(result.of_type("cause")), {}).get("why", {})
    test, values = why.get("test", ""), why.get("values", [])
    checks = list(labelled(entry.case, values))
    shown = [f"{value['expr']} = {value.get('name', value['value'])} {value.get('setting', '')}".strip()
             for value in values]
    if any(value["value"] not in numbers for value, numbers in checks):
        word = WRONG
    elif not values or NO_NAME.search(test):
        word = UNNAMED
    else:
        word = GUESSED if why.get("struct_guessed") else NAMED
    return ValueVerdict(entry, word, runs, len(checks), "; ".join([test or f"no test in {why.get('symbol')}", *shown]))


def value_figures(verdicts):
    yield f"{'':12} cases  named  with a guessed struct  both    unnamed  wrong  values checked"
    for held_out, cases in (False, "development"), (True, "held out"):
        group = [one for one in verdicts if one.entry.held_out == held_out]
        if group:
            named, guessed, unnamed, wrong = (sum(one.word == word for one in group)
                                              for word in (NAMED, GUESSED, UNNAMED, WRONG))
            yield (f"{cases:12} {len(group):5}  {named:5}  {guessed:21}  {(named + guessed) / len(group):6.1%}"
                   f"  {unnamed:7}  {wrong:5}  {sum(one.checked for one in group):14}")
