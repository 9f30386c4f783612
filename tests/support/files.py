"""A report, and the files that go with it."""

from pathlib import Path

_DATA = Path(__file__).with_name("data")

REPORT = (_DATA / "report.md").read_text(encoding="utf-8")
PNG = (_DATA / "chart.png").read_bytes()
CSV = "crop,tons\r\nPears,9.0\r\n李子,4.5\r\n".encode()
