"""Every case. They are model-labelled: from the kernel's source, before lbrtrace saw them.

cases/SUBJECT.py has those that `why` was developed with, and held_out/SUBJECT.py those written afterwards.
"""
import importlib
from pathlib import Path

from .case import Entry

CORPUS = [Entry(path.stem, folder == "held_out", case)
          for folder in ("cases", "held_out")
          for path in sorted((Path(__file__).parent / folder).glob("*.py"))
          for case in importlib.import_module(f"{__package__}.{folder}.{path.stem}").CASES]
