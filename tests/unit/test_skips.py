from tests.support.needs import skipped_line


def test_skips_are_counted_by_reason_on_one_line():
    reasons = ["there is no nginx", "there is no PostgreSQL", "there is no PostgreSQL"]

    assert skipped_line(reasons) == "Skipped: 2 (there is no PostgreSQL), 1 (there is no nginx)"
