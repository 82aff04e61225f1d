"""What the host and guest tests share. See docs/development.md."""
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SANITIZED_BUILD = ROOT / "build-asan"
TRIGGERS = BUILD / "triggers"


def llvm_tool(name):
    """Debian puts some tools on PATH only with LLVM's version in their names."""
    return Path(shutil.which("llvm-dwarfdump")).resolve().with_name(name)
