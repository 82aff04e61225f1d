"""What ./dev package built. ./dev test runs it first."""
import subprocess

from . import ROOT

PACKAGES = ROOT / "build-package"
STATIC = PACKAGES / "lbrtrace"


def deb():
    [path] = PACKAGES.glob("lbrtrace_*.deb")
    return path


def meson_install(directory):
    """Installs the build of the file:// clone, whose prefix is /usr, below `directory`."""
    subprocess.run(["meson", "install", "-C", PACKAGES / "work/clone/build", "--no-rebuild", "--destdir", directory],
                   check=True)
