"""The shape of the source tree: which folder may include which, and how long a file may be."""
import re

import pytest

from harness import ROOT

SOURCE = ROOT / "src"
PAGE = (ROOT / "docs/architecture.md").read_text()
BELOW_PLAN = {"type", "isa", "sym", "expr", "event", "host"}
BELOW_ANALYZE = {"event", "isa", "sym", "type"}
# Besides these, a folder may include itself and `abi`, and all but `abi` and `bpf` may include `base`.
MAY_INCLUDE = {
    "abi": set(),
    "bpf": set(),
    "base": set(),
    "type": set(),
    "isa": set(),
    "sym": {"type"},
    "expr": {"type"},
    "event": {"type", "sym", "isa"},
    "host": {"type", "sym", "isa", "event"},
    "plan": BELOW_PLAN,
    "live": BELOW_PLAN | {"plan", "bpf"},
    "store": {"event"},
    "analyze": BELOW_ANALYZE,
    "doctor": BELOW_PLAN | {"plan", "live", "analyze"},
    "render": BELOW_ANALYZE | {"analyze"},
    "cli": BELOW_PLAN | {"plan", "live", "store", "analyze", "doctor", "render"},
}


@pytest.mark.parametrize("folder", sorted(path.name for path in SOURCE.iterdir() if path.is_dir()))
def test_layering(folder):
    allowed = MAY_INCLUDE[folder] | {folder, "abi"} | (set() if folder in ("abi", "bpf") else {"base"})
    assert [f"{path.name} includes {used}/" for path in (SOURCE / folder).rglob("*.[ch]")
            for used in re.findall(r'^#include "([^/"]+)/', path.read_text(), re.M) if used not in allowed] == []


def test_no_file_is_over_600_lines():
    assert [path.name for path in SOURCE.rglob("*.[ch]") if path.read_text().count("\n") > 600] == []


def test_the_architecture_page_has_a_row_for_each_folder():
    assert set(re.findall(r"^\| `(\w+)` \|", PAGE, re.M)) == set(MAY_INCLUDE)


def test_the_files_on_the_architecture_page_exist():
    paths = re.findall(r"`(\w+/[\w/*.]*)`", PAGE)
    assert paths and [path for path in paths if not any(SOURCE.glob(path)) and not any(ROOT.glob(path))] == []


def test_the_names_on_the_architecture_page_are_in_their_files():
    """The page writes them as `name` (`file`)."""
    pairs = re.findall(r"`([\w ]+)`\s+\(`(\w+/\w+\.[ch])`\)", PAGE)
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
