"""Instructions as binutils sees them."""
import re
import subprocess

from . import BUILD

# Python would take a minute over the millions of lines of a kernel.
TO_WORDS = r"""/^ *[0-9a-f]+:\t/ {
    printf " %s", substr($1, 1, length($1) - 1)
    if (/>$/ && !/#/) printf ">%s", $(NF - 1)
}"""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def words(path, *options):
    """The address of each instruction, with ">TARGET" if it is a direct branch, between spaces."""
    with subprocess.Popen(["objdump", "-dz", "--no-show-raw-insn", *options, path], stdout=subprocess.PIPE) as dump:
        return output_of("awk", TO_WORDS, stdin=dump.stdout) + " "


def reported_words(instructions):
    """lbrtrace's JSON records in the same form, as a list."""
    return [each["place"]["addr"][2:] + (">" + each["target"]["addr"][2:] if "target" in each else "")
            for each in instructions]


def symbols(path):
    """The name, address and size of each symbol of code, by address. The size is 0 if the file gives none."""
    rows = [line.split() for line in output_of("nm", "-nS", "--defined-only", path).splitlines()]
    return [(row[-1], int(row[0], 16), int(row[1], 16) if len(row) == 4 else 0) for row in rows if row[-2] in "tTwWi"]


def debug_file(path):
    build = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]
    return f"/usr/lib/debug/.build-id/{build[:2]}/{build[2:]}.debug"


def compare_boundaries(path, functions):
    """Decodes each (name, address, size) in .text, in order. Returns those that agree, differ and are refused."""
    header = re.search(r" \.text +(\w+) +(\w+) +\w+ +(\w+)", output_of("objdump", "-h", path))
    text_size, text_start, text_offset = (int(field, 16) for field in header.groups())
    functions = [each for each in functions if each[2] and text_start <= each[1] <= text_start + text_size - each[2]]
    request = "".join(f"{start:x} {start - text_start + text_offset:x} {size:x}\n" for _, start, size in functions)
    answers = output_of(BUILD / "tests/unit/boundaries", path, input=request).splitlines()
    assert len(answers) == len(functions)
    theirs, at = words(path, "-j", ".text") + "f" * 16, 0
    agreed, differing, refused = [], [], []
    for (name, start, size), answer in zip(functions, answers):
        at = theirs.index(f" {start:x}", at)
        following = re.match(r"\w*", theirs[at + 1 + len(answer):at + 17 + len(answer)])[0]
        if answer.startswith("refused"):
            refused.append(f"{name}: {answer}")
        elif theirs.startswith(answer, at + 1) and int(following, 16) >= start + size:
            agreed.append(name)
        else:
            differing.append(name)
    return agreed, differing, refused
