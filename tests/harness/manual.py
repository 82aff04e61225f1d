"""The lbrtrace commands that the README and the pages in docs show."""
import re

from . import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# At the start of a line of code, with its continuation lines; or in backticks, where a verb alone is only its name.
COMMAND = re.compile(r"^(?: {4,}(?:[$#] )?|[$#] |)(lbrtrace (?:.*\\\n)*.*)|`(lbrtrace [^` ]+ [^`]+)`", re.M)
PROSE = re.compile(r"^```.*?^```$|^ {4}[^\n]*|`[^`]+`|([^`\n]+)", re.M | re.S)
PLACEHOLDER = re.compile(r"(?<!\S)\[?(TARGET|OPTION|COMMAND|FILE|FUNCTION|VERB|NAME)\b|\.\.\.")


def commands(text):
    """Each on one line, in order. A synopsis is no command."""
    code = PROSE.sub(lambda match: "" if match[1] else match[0], text)
    found = (re.sub(r" *\\?\n *", " ", block or span) for block, span in COMMAND.findall(code))
    return [command for command in found if not PLACEHOLDER.search(command)]


def sections(page):
    """The text under each second-level heading."""
    _, *parts = re.split(r"^## (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))
