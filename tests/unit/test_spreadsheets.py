"""An HR export gives the same rows however a spreadsheet has saved it, or a message with the fix."""

import pytest

from nodgate_bot.people_import import spreadsheet
from nodgate_engine.errors import Invalid

CLEAN = 'Name,Email,WeCom ID,Status\n"Wu, Dan",Dan@corp.example,007,Active\n王伟,wei@corp.example,WangWei,Left\n'
ROWS = [
    ("Wu, Dan", ("dan@corp.example",), {"wecom": "007"}, False),
    ("王伟", ("wei@corp.example",), {"wecom": "WangWei"}, True),
]


def separated(by):
    return CLEAN.replace(",", by).replace(f"Wu{by}", "Wu,")


@pytest.fixture
def read(tmp_path):
    def rows(content, encoding="utf-8", name="hr.csv", **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return spreadsheet.read(tmp_path / name, encoding, columns).rows

    return rows


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8"),
        ("\ufeff" + CLEAN.replace("Name", '"Name"').replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("sep=;\n" + separated(";"), "utf-8"),
        (separated("\t"), "utf-16"),
        (
            CLEAN.replace("Name,Email,WeCom ID,Status", "姓名,企业邮箱,企业微信帐号,在职状态").replace("Left", "离职"),
            "gbk",
        ),
        ("Staff, March\n\n" + CLEAN.replace("\n", ",,\n") + ",,,\n", "utf-8"),
        (CLEAN.replace("007", '"=""007"""').replace("WangWei", "'WangWei\u00a0"), "utf-8"),
        (CLEAN.replace("Dan@corp.example", "Dan Wu <mailto:Dan@corp.example>"), "utf-8"),
    ],
    ids=["clean", "bom", "cr", "semicolons", "unicode-text", "gbk", "title", "text-cells", "mail-link"],
)
def test_each_way_of_saving_gives_the_same_rows(read, content, encoding):
    assert [(row.name, row.emails, row.ids, bool(row.gone)) for row in read(content, encoding)] == ROWS


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        (CLEAN.encode("gbk"), "--encoding gbk"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        ("email\nann@corp.example\n".encode("utf-16-le"), "--encoding utf-16"),
        ("Name,User ID\nAnn,7\n", "--column email="),
        ("", "no column of emails"),
        ("slack,Slack ID\n", "two columns of slack ids"),
        (CLEAN.replace('Dan"', "Dan"), "hr.csv:2: a quotation mark"),
        ("email\n" + "a@b\n" * (spreadsheet.MOST_ROWS + 1), "over 20,000 rows"),
    ],
    ids=["gbk", "utf-16", "no-bom", "no-column", "empty", "two-columns", "open-quote", "too-long"],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_fix(read, content, fix):
    with pytest.raises(Invalid, match=fix):
        read(content)


def test_a_workbook_is_told_from_a_wrong_encoding(read):
    with pytest.raises(Invalid, match="is a workbook"):
        read(b"PK\x03\x04\xff", name="hr.xlsx")


def test_a_column_is_read_as_an_id_only_if_its_heading_or_the_user_says_whose(read):
    content = "姓,名,账号,Manager email,邮箱\n王,伟,1001,boss@corp.example,wei@corp.example\n"

    (plain,) = read(content)
    (told,) = read(content, wecom="账号")

    assert (plain.name, plain.emails, plain.ids) == ("王伟", ("wei@corp.example",), {})
    assert told.ids == {"wecom": "1001"}


def test_an_unknown_status_is_not_guessed(read):
    (row,) = read("email,status\nann@corp.example,Garden\n")

    assert "“Garden”" in row.fault
