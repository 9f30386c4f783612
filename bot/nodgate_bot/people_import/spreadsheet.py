"""Reads an HR export: one row for each person, under a row of headings in English or Chinese."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice
from pathlib import Path

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.roster import folded
from nodgate_engine.errors import Invalid
from nodgate_engine.names import outline

MOST_MEGABYTES = 10
MOST_ROWS = 20_000
_ROWS_ABOVE_HEADINGS = 30
_LONGEST_CELL = 1000
_DELIMITERS = ",;\t|"

# Each is an `outline`. A bare "user id" or 账号 is not among them: it may be HR's own, and another's in chat.
_HEADINGS = {
    "name": "name fullname displayname employeename legalname 姓名 员工姓名 中文名",
    "first-name": "firstname givenname 名",
    "last-name": "lastname surname familyname 姓",
    "email": "email emailaddress mail workemail workemailaddress emailwork primaryworkemail companyemail businessemail"
    " corporateemail primaryemail 邮箱 邮件 电子邮箱 电子邮件 邮箱地址 邮件地址 企业邮箱 工作邮箱 公司邮箱",
    "status": "status employmentstatus employeestatus workerstatus active isactive"
    " 状态 在职状态 员工状态 人员状态 雇佣状态 是否在职",
    "left-on": "terminationdate leavingdate leavedate exitdate enddate lastday lastworkingday 离职日期 离职时间",
}
_AFTER_A_PLATFORM = ("", "id", "userid", "memberid", "openid", "account", "账号", "帐号", "用户id", "成员id")
_WORKING = (
    "active employed current onleave leave leaveofabsence probation fulltime parttime yes y true 1"
    " 在职 正式 试用 试用期 实习 休假 正常 在岗 已激活 是"
)
_GONE = (
    "inactive terminated left leaver resigned retired former deactivated disabled dismissed no n false 0"
    " 离职 已离职 退休 已退休 辞退 停用 禁用 已禁用 否"
)
_IS_WORKING = dict.fromkeys(_WORKING.split(), True) | dict.fromkeys(_GONE.split(), False)
_BLANKS = ("-", "--", "—", "/", "n/a", "#n/a", "null", "无")
_EMAIL = re.compile(r"[^\s,;:<>()\"，；、]+@[^\s,;:<>()\"，；、]+")
_KEPT_AS_TEXT = re.compile(r"=\"(.*)\"|'(.*)")
"""The two ways to keep a spreadsheet from reading an id as a number."""


@dataclass(frozen=True)
class Row:
    place: str
    """Its file and line."""
    name: str = ""
    emails: tuple[str, ...] = ()
    ids: Mapping[str, str] = field(default_factory=dict)
    """By platform."""
    gone: str = ""
    """What says that they have left."""
    fault: str = ""
    """Why the row cannot be trusted, with the fix."""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    summary: str
    """Which columns were read, so that one that was overlooked is noticed."""


def read(path: Path, encoding: str, chosen: Mapping[str, str]) -> Sheet:
    """`chosen` has the headings that the user has named, by what their columns hold."""
    text = _text_of(path, encoding)
    meanings = _meanings(chosen)
    delimiter = max(_DELIMITERS, key=lambda each: len(_first_headings(text, each, meanings)))
    headings = _first_headings(text, delimiter, meanings)
    _require_headings(path, headings, meanings, chosen)
    columns = [meanings.get(outline(heading), "") for heading in headings]
    rows = []
    below_headings = False
    for line, cells in _records(path, text, delimiter):
        if cells == headings:  # also where exports were joined, and the headings come again
            below_headings = True
        elif below_headings and any(map(outline, cells)):
            rows.append(_row(f"{path.name}:{line}", columns, cells))
        if len(rows) > MOST_ROWS:
            raise Invalid(f"{path} has over {MOST_ROWS:,} rows; export only the people who approve or ask")
    used = ", ".join(f"{heading.strip()} as {what}" for heading, what in zip(headings, columns, strict=True) if what)
    unused = ", ".join(each.strip() for each, what in zip(headings, columns, strict=True) if each.strip() and not what)
    return Sheet(rows, f"{path.name}: read {used}" + (f"; ignored {unused}" if unused else ""))


def _text_of(path: Path, encoding: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_MEGABYTES * 2**20 + 1)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}; check its path and permissions") from None
    if len(content) > MOST_MEGABYTES * 2**20:
        raise Invalid(f"{path} is over the limit of {MOST_MEGABYTES} MB; export fewer people or columns")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".et"):
        raise Invalid(f"{path} is a workbook; save it as “CSV UTF-8”")
    wrong_encoding = Invalid(
        f"{path} is not in {encoding}; save it as “CSV UTF-8”, or name its encoding: `--encoding gbk` for a CSV from"
        " Chinese Windows, `--encoding cp1252` from Western Windows, or `--encoding utf-16` for Excel's “Unicode Text”"
    )
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise Invalid(f"there is no encoding `{encoding}`; write one such as utf-8, gbk or utf-16") from None
    except UnicodeError:
        raise wrong_encoding from None
    if "\0" in text:
        raise wrong_encoding
    return text


def _meanings(chosen: Mapping[str, str]) -> dict[str, str]:
    """What the column under each heading holds."""
    known = {what: headings.split() for what, headings in _HEADINGS.items()}
    for name, spec in PLATFORMS.items():
        known[name] = [outline(word) + after for word in (name, *spec.other_names) for after in _AFTER_A_PLATFORM]
    for what in chosen.keys() - known.keys():
        raise Invalid(f"`--column` cannot name `{what}`; write one of {', '.join(known)}, as in `--column email=Mail`")
    usual = {heading: what for what, headings in known.items() if what not in chosen for heading in headings}
    return usual | {outline(heading): what for what, heading in chosen.items() if outline(heading)}


def _numbered(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line on which it ends."""
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    return ((reader.line_num, cells) for cells in reader)


def _first_headings(text: str, delimiter: str, meanings: Mapping[str, str]) -> list[str]:
    """The first row that heads a column of emails or of ids. A title may stand above it."""
    with suppress(csv.Error):
        for _, cells in islice(_numbered(text, delimiter), _ROWS_ABOVE_HEADINGS):
            if any(meanings.get(outline(cell)) in ("email", *PLATFORMS) for cell in cells):
                return cells
    return []


def _require_headings(
    path: Path, headings: Sequence[str], meanings: Mapping[str, str], chosen: Mapping[str, str]
) -> None:
    found = [meanings.get(outline(heading)) for heading in headings]
    for what, heading in chosen.items():
        if outline(heading) and what not in found:
            raise Invalid(f"{path} has no column “{heading}” beside one of emails or ids; correct `--column`")
    if not headings:
        raise Invalid(
            f"{path} has no column of emails or chat ids, and a name is not enough to find an account; head one"
            f" `email` or {' or '.join(f'`{name}`' for name in PLATFORMS)}, or name it, as in `--column email=Mail`"
        )
    for platform in PLATFORMS:
        if found.count(platform) > 1:
            raise Invalid(f"{path} has two columns of {platform} ids; choose one with `--column {platform}=HEADING`")


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line on which it begins."""
    line = 1
    try:
        for last_line, cells in _numbered(text, delimiter):
            yield line, cells
            line = last_line + 1
    except csv.Error:
        fix = "mend it, or save the file again as CSV"
        raise Invalid(f"{path}:{line}: a quotation mark is out of place, or is never closed; {fix}") from None


def _row(place: str, columns: Sequence[str], cells: Sequence[str]) -> Row:
    values: dict[str, list[str]] = {}
    for what, cell in zip(columns, cells, strict=False):
        if what and (value := _value(cell)):
            values.setdefault(what, []).append(value)
    name = values.get("name", [""])[0] or _full_name(values)
    if any(map(str.strip, cells[len(columns) :])):
        return Row(place, name, fault="it has more cells than there are headings; quote the cell that has a separator")
    statuses = values.get("status", [])
    gone = [f"their status is {each}" for each in statuses if _IS_WORKING.get(outline(each)) is False]
    gone += [f"they have a leaving date, {each}" for each in values.get("left-on", []) if not each.startswith("9999")]
    unclear = [each for each in statuses if outline(each) not in _IS_WORKING and not gone]
    return Row(
        place,
        name,
        emails=tuple(dict.fromkeys(folded(each) for cell in values.get("email", []) for each in _EMAIL.findall(cell))),
        ids={platform: values[platform][0] for platform in PLATFORMS if platform in values},
        gone=gone[0] if gone else "",
        fault=f"the status “{unclear[0]}” does not say if they work here; write `active` or `left`" if unclear else "",
    )


def _value(cell: str) -> str:
    text = " ".join(cell[:_LONGEST_CELL].replace("\u200b", "").split())
    if match := _KEPT_AS_TEXT.fullmatch(text):
        text = match[1] or match[2] or ""
    return "" if text.lower() in _BLANKS else text


def _full_name(values: Mapping[str, Sequence[str]]) -> str:
    first = values.get("first-name", [""])[0]
    family = values.get("last-name", [""])[0]
    is_chinese = all("\u4e00" <= each <= "\u9fff" for each in family + first)
    return family + first if is_chinese else f"{first} {family}".strip()
