"""Where -o writes, and where it does not."""
import pytest

from harness import ROOT

RECORDING = ROOT / "tests/recordings/v1-calls.lbr"


@pytest.fixture
def link(tmp_path):
    (tmp_path / "victim").write_text("precious")
    (tmp_path / "link").symlink_to("victim")
    return tmp_path / "link"


@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_a_link_in_a_public_folder_is_refused(lbrtrace, link, mode):
    link.parent.chmod(mode)
    assert lbrtrace("report", RECORDING, "-o", link, status=1).notices("symbolic link")
    assert link.read_text() == "precious"


def test_a_link_in_a_private_folder_is_followed(lbrtrace, link):
    lbrtrace("report", RECORDING, "-o", link)
    assert link.is_symlink() and link.read_text() == lbrtrace("report", RECORDING).stdout
