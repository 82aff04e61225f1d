"""Command lines as people type and paste them, where no kernel is needed."""
import pytest

from harness import BUILD, ROOT

RECORDINGS = ROOT / "tests/recordings"
DRAW = "report v1-calls.lbr --format dot -k reserve,nothing"
LIST = "-d -u lbrtrace:main -B 1024"


@pytest.fixture
def run(lbrtrace, tmp_path):
    (tmp_path / "v1-calls.lbr").symlink_to(RECORDINGS / "v1-calls.lbr")
    (tmp_path / "lbrtrace").symlink_to(BUILD / "lbrtrace")
    return lambda line, **options: lbrtrace(*(word.replace("␣", " ").replace("lbrtrace:", "./lbrtrace:")
                                              for word in line.split(" ")), cwd=tmp_path, **options)


@pytest.mark.parametrize("clean, typed", [
    *((DRAW, typed) for typed in [
        "report --format dot -k reserve,nothing v1-calls.lbr",
        "report --format=DOT -k nothing, reserve, v1-calls.lbr",
        "report v1-calls.lbr -k nothing , reserve, --format dot",
        "report v1-calls.lbr -k ␣nothing␣,\u00a0reserve␣,␣ --format dot",
        "report v1-calls.lbr –format dot –k kprobe:reserve",
        "report “v1-calls.lbr” —format=dot −k ‘reserv*’",
        "report v1-calls.lbr \u2011\u2011format dot -k reserve\r",
        "report --format dot -k reserve v1-calls.lbr\r",
        "report --format dot -k reserve v1-calls.lbr \r",
    ]),
    *((LIST, f"-d -u lbrtrace:main -B {size}") for size in ["1K", "1k", "1KB", "1KiB", "1 KiB", "1␣KiB", "1\u00a0kB"]),
    (LIST, "-u uprobe:lbrtrace:main, --disasm\u2011bytes=1 K -d\r"),
    ("--version", "—version\r"),
    ("stat --help", "stat –help"),
])
def test_the_result_is_that_of_the_clean_form(run, clean, typed):
    assert run(typed).stdout == run(clean).stdout != ""


@pytest.mark.parametrize("line, cause", [
    ("-k f --duration 10", "a number and a unit"),
    ("-k f --duration 1,5s", "'1,5s' is not a time"),
    ("-k f --duration 10 MiB", "'10' is not a time"),
    ("-k f --errors EINVL", "did you mean EINVAL"),
    ("-k f --errors 0", "not an errno"),
    ("-k f --errors ./program", "put -- before a command"),
    ("-k f g", "unexpected 'g'"),
    ("-k ,", "the list is empty"),
    ("-k f -output file", "did you mean --output?"),
    ("-k f --filter ‘len == 1’", "typographic quote"),
    ("-k tracepoint:sched:sched_switch", "use -t 'sched:sched_switch'"),
    ("-t kprobe:vfs_read", "use -k 'vfs_read'"),
    ("-k uprobe:libc:malloc", "use -u 'libc:malloc'"),
    ("-k f —", "a command must follow"),
])
def test_an_unclear_form_names_the_cause(run, line, cause):
    assert cause in run(line, status=2).stderr
