"""A stripped program whose debug file and source are elsewhere, as on a server."""
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import gsym

SOURCE = """\
#include <sys/stat.h>
static inline int is_odd(int n)
{
    return n & 1;
}
__attribute__((noipa)) int weigh(int n)
{
    if (is_odd(n) && umask(n) != 0777)
        return -n;
    return 0;
}
__attribute__((noipa)) static int hidden(int n) { return weigh(n) + 1; }
int main(int argc, char **argv) { return hidden(argc) == 77; }
"""


@dataclass
class SplitProgram:
    path: Path
    debug: Path
    served: Path  # a folder for debuginfod.py, which holds the source too


def make(folder, source=SOURCE):
    """The folder that it was compiled in is gone."""
    built, served, path = folder / "built", folder / "served", folder / "split"
    built.mkdir(parents=True)
    (built / "split.c").write_text(source)
    subprocess.run(["gcc", "-g", "-O2", "-rdynamic", "-Wl,--build-id", "-o", path, "split.c"], cwd=built, check=True)
    debug = served / gsym.build_id(path) / "debuginfo"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", path, debug], check=True)
    subprocess.run(["strip", path], check=True)
    shutil.move(built, served / "source")
    return SplitProgram(path, debug, served)
