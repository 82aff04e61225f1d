"""Expressions against the C compiler. tests/unit/evaluate.c interprets their BPF code."""
import subprocess

import pytest

from harness import BUILD, expressions


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    """The types come from pahole, as a kernel's do. The BTF of clang 14 does not say which enums are signed."""
    code, types = map(tmp_path_factory.mktemp("types").joinpath, ("operands.o", "operands.btf"))
    subprocess.run(["gcc", "-std=gnu11", "-g", "-c", "-xc", "-", "-o", code], input=expressions.PRELUDE, text=True,
                   check=True)
    subprocess.run(["pahole", f"--btf_encode_detached={types}", code], check=True)

    def run(*texts):
        return subprocess.check_output([BUILD / "tests/unit/evaluate", types], input="\n".join(texts) + "\n",
                                       text=True).splitlines()
    return run


@pytest.mark.parametrize("seed, depth", [(1, 2), (2, 3), (3, 5)])
def test_random_expressions_have_the_compilers_values_and_sizes(evaluate, tmp_path, seed, depth):
    texts = expressions.generate(seed, 1000, depth)
    texts += [f"sizeof({text})" for text in texts]
    expected = expressions.compiled_values(texts, tmp_path)
    wrong = [(text, ours, expected[text]) for text, ours in zip(texts, evaluate(*texts), strict=True)
             if ours != str(expected[text])]
    assert sorted(wrong, key=lambda case: len(case[0]))[:10] == []


def test_failed_reads_and_divisions_by_zero(evaluate):
    assert evaluate("s->none->key", "1 / s->zero", "huge % s->no", "s->yes && s->none->next->key") == ["failed"] * 4


def test_what_c_leaves_undefined(evaluate):
    assert evaluate("s->least32 / s->sign", "s->least64 % s->sign", "1 << s->n7") == [str(-2**31), "0", "16"]


def test_units_of_time(evaluate):
    assert evaluate("7ns", "7us", "7ms", "7s") == [str(7 * 1000**power) for power in range(4)]


def test_the_limits(evaluate):
    longest = "tiny" + "+1" * 2046
    fits, too_long, nested, too_deep = evaluate(longest, longest + " ", *("(" * n + "1" + ")" * n for n in (60, 65)))
    assert (fits, nested) == ("2043", "1")
    assert too_long.startswith("refused") and "4096" in too_long
    assert too_deep.startswith("refused") and "64" in too_deep
