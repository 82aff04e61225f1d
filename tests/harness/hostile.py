"""Text that would break a reader, and a program that is made of it."""
import os
import re
import subprocess

# An escape sequence, a line of its own, quotes, CSI in both forms, DEL, a direction override and invalid UTF-8.
TEXT = b'\x1b[2J\nFORGED"\\\r\xc2\x9b\x9b\x7f\xe2\x80\xae\xff'
SHOWN = r'\x1b[2J\nFORGED"\\x0d\xc2\x9b\x9b\x7f\xe2\x80\xae\xff'
IN_JSON = TEXT.decode(errors="backslashreplace")
COMM = b'\x1b\nFORGED"\\\xc2\x9b\xff;'


def literal(text):
    return b'"' + b"".join(b"\\%03o" % byte for byte in text) + b'"'


COMMENT = b"/* " + TEXT.replace(b"\n", b"").replace(b"\r", b"") + b" */"
SOURCE = b"""
#include <sys/prctl.h>
#include <unistd.h>
int check(const char *path)
{
    if (access(path, 0)) %s
        return -22;
    return 0;
}
int main(void)
{
    const char *paths[] = { %s, "\\377", "\\\\xff", "NULL", 0, "(unreadable)", (char *)8, "", "/" };

    prctl(PR_SET_NAME, %s);
    for (int i = 0; i < 9; i++)
        check(paths[i]);
    return 0;
}
""" % (COMMENT, literal(TEXT), literal(COMM))


def build_program(folder):
    """Its own name, its function `check`, its source file and a line of that all end in hostile text."""
    source, program = (folder / os.fsdecode(name) for name in (b"source" + TEXT + b".c", b"program" + TEXT))
    source.write_bytes(SOURCE)
    subprocess.run(["gcc", "-g", "-w", "-no-pie", source.name, "-o", "plain"], cwd=folder, check=True)
    subprocess.run(["objcopy", "--redefine-sym", b"check=check" + TEXT, folder / "plain", program], check=True)
    return program


def assert_harmless(text):
    """`text` was decoded strictly, so it is valid UTF-8."""
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]|^ *FORGED", text, re.M), text
