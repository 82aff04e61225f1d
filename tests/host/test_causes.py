"""lbrtrace why refuses the questions that it cannot answer before it runs anything."""
import pytest


@pytest.mark.parametrize("arguments, words", [
    ([], "needs something that fails"),
    (["--runs", "0", "--", "true"], "at least 1"),
    (["--runs", "2", "--comm", "app"], "is for a command"),
    (["--filter", "fd == 3", "--", "true"], "needs a target"),
    (["--filter-pkt", "port 80", "--comm", "app"], "belongs to no task"),
    (["--filter-pkt", "port 80", "--runs", "2", "--", "true"], "not for packets"),
    (["--filter-netns", "no such place"], "not a network namespace"),
    (["--slower-than", "1ms", "--", "true"], "needs a target"),
    (["-s", "read", "--slower-than", "p100"], "not a percentile"),
    (["-s", "read", "--filter", "$duration > 9"], "hide the fast calls"),
    (["-t", "sched:sched_switch"], "no result"),
])
def test_a_question_without_an_answer_is_a_usage_error(lbrtrace, arguments, words):
    assert words in lbrtrace("why", *arguments, status=2).stderr
