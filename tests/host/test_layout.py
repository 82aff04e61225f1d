"""The shape of the source tree: which folder may include which, and how long a file may be."""
import re

import pytest

from harness import ROOT

SOURCE = ROOT / "src"
PAGE = (ROOT / "docs/architecture.md").read_text()
ROWS = dict(re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", PAGE, re.M))
FOLDERS = sorted(path.name for path in SOURCE.iterdir() if path.is_dir())


@pytest.mark.parametrize("folder", FOLDERS)
def test_layering(folder):
    """`abi` and `bpf` are compiled for BPF too, so they do without `base`."""
    allowed = FOLDERS if ROWS[folder].strip() == "all" else re.findall(r"`(.*?)`", ROWS[folder])
    allowed = [*allowed, folder, "abi", *([] if folder in ("abi", "bpf") else ["base"])]
    assert [f"{path.name} includes {used}" for path in (SOURCE / folder).rglob("*.[ch]")
            for used in re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.M)
            if not any(f"{used}/".startswith(f"{name}/") for name in allowed)] == []


def test_each_header_opens_by_saying_what_it_is_for():
    assert [path.name for path in SOURCE.rglob("*.h") if not path.read_text().startswith("/*")] == []


def test_no_file_is_over_600_lines():
    assert [path.name for path in SOURCE.rglob("*.[ch]") if path.read_text().count("\n") > 600] == []


def test_the_architecture_page_has_a_row_for_each_folder():
    assert sorted(ROWS) == FOLDERS


def test_the_files_on_the_architecture_page_exist():
    paths = re.findall(r"`(\w+/[\w/*.]*)`", PAGE)
    assert paths and [path for path in paths if not any(SOURCE.glob(path)) and not any(ROOT.glob(path))] == []


def test_the_names_on_the_architecture_page_are_in_their_files():
    """The page writes them as `name` (`file`)."""
    pairs = re.findall(r"`([\w ]+)`\s+\(`(\w+/[\w/]+\.[ch])`\)", PAGE)
    assert pairs and [(name, path) for name, path in pairs
                      if not re.search(rf"\b{name}\b", (SOURCE / path).read_text())] == []


def test_the_readme_lists_every_page_and_no_link_is_broken():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = {page: re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()) for page in pages}
    assert {ROOT / path for path, _ in links[pages[0]]} == set(pages[1:])
    for page in pages:
        for path, anchor in links[page]:
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {path}#{anchor}"
