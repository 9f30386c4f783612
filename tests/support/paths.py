"""Where the repository and the tests' data files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/support/data"
