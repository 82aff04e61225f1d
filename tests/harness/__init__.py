"""What the host and guest tests share. See docs/development.md."""
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SANITIZED_BUILD = ROOT / "build-asan"
TRIGGERS = BUILD / "triggers"
