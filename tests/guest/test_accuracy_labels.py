"""The labels of tests/accuracy against the rig's kernel sources. No guest is booted."""
import contextlib

import pytest

from accuracy.case import is_in
from accuracy.corpus import CORPUS
from harness.guest import Guest

pytestmark = pytest.mark.every_kernel


@pytest.fixture(scope="module")
def tree(guest):
    if guest.kernel == "6.1":
        pytest.skip("the cases are labelled for 6.12 and newest only")
    return guest.source


def test_names_are_unique():
    names = [entry.case.name for entry in CORPUS]
    assert [name for name in names if names.count(name) > 1] == []


def test_each_case_has_a_label_in_this_kernel(tree):
    assert [entry.name for entry in CORPUS if not entry.case.label(tree)] == []


def test_no_label_spans_more_than_one_condition(tree):
    assert [condition for entry in CORPUS for condition in entry.case.label(tree)
            if len(condition.lines(tree)) > 6] == []


def test_each_alternative_is_in_some_kernel(guest, tree):
    if guest.kernel != "newest":
        pytest.skip("a run on 6.12 alone should not download the newest kernel")
    with contextlib.closing(Guest("6.12")) as older:
        assert [condition for entry in CORPUS for condition in entry.case.conditions
                if not is_in(tree, condition) and not is_in(older.source, condition)] == []
