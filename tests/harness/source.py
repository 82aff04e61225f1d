"""Finding a condition in the kernel's source by its text, so that no test fixes a line number."""
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Condition:
    file: str
    function: str  # a pattern, for those that were renamed
    pattern: str  # its first match in the function counts, with every line that it spans

    def lines(self, tree):
        text = (tree / self.file).read_text()
        head = rf"^(\w[^\n;(]*[ *])?{self.function}\([^;{{]*^{{"
        body = re.search(rf"{head}.*?^}}", text, re.MULTILINE | re.DOTALL)
        assert body, f"{self.file} does not define {self.function}"
        match = re.compile(self.pattern).search(text, body.start(), body.end())
        assert match, f"{self} matches nothing"
        return range(text.count("\n", 0, match.start()) + 1, text.count("\n", 0, match.end()) + 2)

    def is_at(self, tree, place):
        return place.get("file", "").endswith(self.file) and place.get("line") in self.lines(tree)


# What refuses each failing call of tests/triggers/mprotect.c. Model-labelled, from the kernel's source.
MPROTECT = [Condition("mm/mprotect.c", "do_mprotect_pkey", pattern) for pattern in (
    r"start & ~PAGE_MASK", r"grows == \(PROT_GROWSDOWN", r"!arch_validate_prot",
    r"vm_flags & VM_GROWSDOWN|VMA_GROWSDOWN_BIT")]
