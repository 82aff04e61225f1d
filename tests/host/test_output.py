"""Where -o writes, and where it does not."""
import os
import subprocess
import threading

import pytest

from harness import BUILD, ROOT

RECORDING = ROOT / "tests/recordings/v1-calls.lbr"
STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid(), reason="only root can make another user's files")


@pytest.fixture(scope="module")
def text(lbrtrace):
    return lbrtrace("report", RECORDING).stdout


@pytest.fixture
def victim(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/victim").write_text("precious")
    return tmp_path / "private/victim"


@pytest.fixture
def public(tmp_path):
    (tmp_path / "public").mkdir()
    (tmp_path / "public").chmod(0o1777)
    return tmp_path / "public"


@pytest.fixture
def refused(lbrtrace, victim):
    def check(path, cause, **options):
        assert lbrtrace("report", RECORDING, "-o", path, status=1, **options).notices(cause)
        assert victim.read_text() == "precious" and os.listdir(victim.parent) == ["victim"]
    return check


def link(path, target, owner=-1):
    path.symlink_to(target)
    os.lchown(path, owner, -1)
    return path


@pytest.mark.parametrize("mode", [0o777, 0o1777])
@pytest.mark.parametrize("name", ["victim", "new"])
def test_a_link_in_a_public_folder_is_refused(refused, public, victim, mode, name):
    public.chmod(mode)
    refused(link(public / "link", victim.parent / name), "symbolic link")


def test_a_link_is_refused_at_the_end_of_a_chain(refused, public, victim, tmp_path):
    refused(link(tmp_path / "mine", link(public / "link", victim)), "symbolic link")


@as_root
@pytest.mark.parametrize("name", ["victim", "new"])
def test_a_planted_link_to_a_folder_is_refused(refused, public, victim, name):
    refused(link(public / "out", victim.parent, STRANGER) / name, "'out' is a symbolic link")


def test_a_link_that_anyone_can_rename_is_refused(refused, public, victim):
    public.chmod(0o777)
    refused(link(public / "out", victim.parent) / "victim", "'out' is a symbolic link")


@as_root
def test_a_link_in_a_planted_folder_is_refused(refused, public, victim):
    folder = public / "a/b"
    folder.mkdir(parents=True)
    for each in folder, folder.parent:
        os.chown(each, STRANGER, -1)
    refused(link(folder / "link", victim, STRANGER), "symbolic link")
    refused("link", "symbolic link", cwd=folder)


def test_a_hard_link_is_refused(refused, public, victim):
    os.link(victim, public / "out")
    refused(public / "out", "hard link")


@as_root
@pytest.mark.parametrize("make, cause", [(os.mknod, "another user's file"), (os.mkfifo, "another user's FIFO")])
def test_what_another_user_made_is_refused(refused, public, make, cause):
    make(public / "out")
    os.chown(public / "out", STRANGER, -1)
    refused(public / "out", cause)


@as_root
def test_swapping_a_folder_for_a_link_never_wins(lbrtrace, public, victim):
    (public / "folder").mkdir()
    link(public / "link", victim.parent, STRANGER)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in "folder", "link":
                os.rename(public / name, public / "out")
                os.rename(public / "out", public / name)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        for _ in range(100):
            assert lbrtrace("report", RECORDING, "-o", public / "out/victim", status=None).status in (0, 1)
    finally:
        done.set()
        swapper.join()
    assert victim.read_text() == "precious"


@as_root
def test_the_user_of_sudo_is_no_stranger(lbrtrace, text, public, victim):
    path = link(public / "out", victim.parent, STRANGER) / "victim"
    lbrtrace("report", RECORDING, "-o", path, env={"SUDO_UID": str(STRANGER)})
    assert victim.read_text() == text


def test_own_links_and_files_work(lbrtrace, text, public, victim, tmp_path):
    os.link(victim, tmp_path / "hard")
    (public / "own").write_text("longer" * 10000)
    for path in (link(tmp_path / "soft", "private/victim"), link(tmp_path / "dangling", "new"), tmp_path / "hard",
                 link(public / "folder", "../private/") / "../private//victim", public / "own"):
        victim.write_text("")
        lbrtrace("report", RECORDING, "-o", path)
        assert path.read_text() == text
    assert (tmp_path / "soft").is_symlink()


@pytest.mark.parametrize("script", [
    "report -o /dev/stdout", "report -o /dev/fd/3 3>&1", "report -o >(cat); wait $!", "report -o /dev/null; report",
    "report -o /dev/stdout >file; cat file", "mkfifo fifo; cat fifo & report -o fifo; wait",
])
def test_streams_work(text, public, script):
    prelude = 'set -e; report() { "$0" report "$RECORDING" "$@"; }; '
    assert subprocess.check_output(["bash", "-c", prelude + script, BUILD / "lbrtrace"], cwd=public, text=True,
                                   env={**os.environ, "RECORDING": RECORDING}, timeout=60) == text


@pytest.mark.parametrize("path, cause", [
    ("loop", "Too many levels"), ("private", "Is a directory"), ("private/", "Is a directory"), ("/", "Is a directory"),
    ("none/file", "No such file"), ("private/victim/", "Not a directory"),
])
def test_a_wrong_path_names_the_cause(refused, tmp_path, path, cause):
    link(tmp_path / "loop", "loop")
    refused(path, cause, cwd=tmp_path)
