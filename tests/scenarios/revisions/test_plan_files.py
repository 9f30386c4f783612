"""A plan gives the same message however its file was saved."""

from nodgate_bot.cli.exec_message import compose


def test_blank_lines_at_the_end_of_a_plan_are_dropped(tmp_path):
    clean, padded = tmp_path / "clean.txt", tmp_path / "padded.txt"
    clean.write_text("  + cache")
    padded.write_text("\n  + cache\n\n   \n")
    assert compose("", padded) == compose("", clean)
