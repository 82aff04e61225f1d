"""Judging one answer, and summing the verdicts up."""
import statistics
from dataclasses import dataclass

from .case import Entry

RIGHT, UNSURE, WRONG = "right", "unsure", "WRONG"


@dataclass(frozen=True)
class Verdict:
    entry: Entry
    word: str  # UNSURE is a miss that was marked so, or no answer; WRONG is a miss that was marked certain
    runs: int | None
    seconds: float
    answer: str
    by_function: bool = False

    def __str__(self):
        return f"{self.entry.name:34} {self.word:6} {self.runs or '-'} runs {self.seconds:4.0f} s  {self.answer}"


def describe(why):
    if "line" in why:
        place = f"{why['file']}:{why['line']}  {why.get('source', '')}"
    else:
        place = f"{why.get('symbol')}+{why.get('offset')}"
    return place if why.get("certain") else f"{place} (marked unsure)"


def judge(entry, tree, result, seconds):
    """`result` holds the JSON of `lbrtrace why`. Only its first cause counts."""
    case = entry.case
    label = case.label(tree)
    runs = next((summary.get("runs") for summary in result.of_type("summary")), None)
    cause = next(iter(result.of_type("cause")), {})
    why = cause.get("why", {})
    by_function = bool(case.symbols) and "line" not in why
    if by_function:
        # The compiler names its clones NAME.isra.0 and the like.
        found = why.get("symbol", "").split(".")[0] in case.symbols
        wanted = " or ".join(case.symbols)
    else:
        found = any(condition.is_at(tree, place) for condition in label for place in [why, *why.get("within", [])])
        wanted = " or ".join(f"{condition.file}:{condition.lines(tree)[0]}" for condition in label)
    answer = describe(why) if why else cause.get("why_unknown", "no answer")
    if cause and cause.get("errno") != case.errno:
        found = False
        answer += f" [{cause.get('errno')}, not {case.errno}]"
    if found:
        return Verdict(entry, RIGHT, runs, seconds, answer, by_function)
    word = WRONG if why.get("certain") else UNSURE
    return Verdict(entry, word, runs, seconds, f"{answer} [wanted {wanted}]", by_function)


def figures(verdicts):
    """The lines of a table, with the held-out cases and those judged by function apart."""
    yield f"{'':34} cases  right        unsure  wrong and certain  median runs  median seconds"
    for held_out, cases in (False, "development"), (True, "held out"):
        for by_function, measure in (False, "by line"), (True, "by function"):
            group = [one for one in verdicts if (one.entry.held_out, one.by_function) == (held_out, by_function)]
            if not group:
                continue
            right, unsure, wrong = (sum(one.word == word for one in group) for word in (RIGHT, UNSURE, WRONG))
            runs = statistics.median([one.runs for one in group if one.runs] or [0])
            seconds = statistics.median(one.seconds for one in group)
            yield (f"{f'{cases}, {measure}':34} {len(group):5}  {right:5} {right / len(group):6.1%} {unsure:6}"
                   f"  {wrong:17}  {runs:11g}  {seconds:14.0f}")
