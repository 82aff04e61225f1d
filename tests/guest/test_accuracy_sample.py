"""A case of each subject of tests/accuracy, and those whose `if` has no jump of its own."""
import pytest

from accuracy.corpus import CORPUS
from accuracy.run import measure
from accuracy.verdict import RIGHT

pytestmark = [pytest.mark.slow, pytest.mark.every_kernel]

SAMPLE = ["frozen-map", "task-limit", "closed-folder", "write-read-only-file", "detach-unused-loop", "broken-pipe",
          "lock-limit", "masked-proc", "unprivileged", "link-exists", "signal-another-user", "bad-address-pointer",
          "quota-too-small", "no-route", "epoll-not-watched"]


@pytest.mark.parametrize("name", SAMPLE)
def test_the_line_is_right(guest, name):
    if guest.kernel == "6.1":
        pytest.skip("the cases are labelled for 6.12 and newest only")
    verdict = measure(guest, next(entry for entry in CORPUS if entry.case.name == name))
    assert verdict.word == RIGHT, str(verdict)
