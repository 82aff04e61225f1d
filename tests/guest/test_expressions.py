"""Random expressions through the verifier against the C compiler, and the examples of the reference."""
import re
import shlex

import pytest

from harness import ROOT, expressions

EXAMINE = "-k lbr_specimen:specimen_examine --suppress-lbr"
EXAMPLES = re.findall(r"^    lbrtrace ((?:.*\\\n)*.*)", (ROOT / "docs/expressions.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("seed", [11, 12])
def test_random_values(guest, tmp_path, seed):
    expected = expressions.compiled_values(expressions.generate(seed, 100, 3), tmp_path)
    options = shlex.join(f"--output-arg={text}" for text in expected)
    [event] = guest.trace(f"{EXAMINE} --filter 'turn == 0' {options} -- examine", before="load-specimen").events
    assert event["values"] == expected


def test_random_filters(guest, tmp_path):
    texts = [f"!({text})" if turn % 2 else text for turn, text in enumerate(expressions.generate(13, 48, 3))]
    expected = expressions.compiled_values(texts, tmp_path)
    options = shlex.join(f"--filter=turn != {turn} || ({text})" for turn, text in enumerate(texts))
    trace = guest.trace(f"{EXAMINE} {options} -- examine", before="load-specimen")
    assert [texts[event["args"]["turn"]] for event in trace.events] == [text for text in texts if expected[text]]
    assert not trace.summary.get("filter_errors")


@pytest.mark.parametrize("number", range(3))
def test_the_examples_of_the_reference(guest, number):
    assert len(EXAMPLES) == 3
    trace = guest.trace(f"--suppress-lbr {EXAMPLES[number]}", status=None)
    assert trace.events and not trace.summary.get("filter_errors"), trace
    for event in trace.events:
        assert len(event.get("values", {})) == EXAMPLES[number].count("--output-arg")
