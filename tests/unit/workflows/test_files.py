"""Whole files: other people's, oddly saved ones and hostile ones, and the command's exit codes."""

import re

import pytest
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_engine.workflow.catalog import load_file
from nodgate_engine.workflow.document import Document
from tests.support import needs

TOP = "name: Test\ntriggers: [{type: manual}]\n"
WARNS = TOP + "steps:\n  - {name: act, type: http, with: {method: POST, url: 'https://fleet.example'}}\n"
FAILS = (
    WARNS + "  - name: log\n    type: console\n    with:\n      message: |\n        完成\n        {{ steps.gone }}\n"
)

# For each published file: its steps that only Elastic runs, and the lines that deserve a warning.
PUBLISHED = {
    "add-users-to-slack-channel": (1, [131]),
    "approval-monitor": (0, [51, 133, 150, 188, 203, 240, 254]),
    "censys-host-history-input": (2, [70, 104]),
    "disk-capacity-forecast-alert": (3, []),
    "github-search-switch": (5, []),
    "identity-remediation-approval": (6, [198, 209]),
    "ip-reputation-check": (0, []),
    "manually-run-rules": (0, [97]),
    "post-to-slack-blocks": (0, [82]),
    "schema-review-input": (7, [128, 128, 178]),
    "servicenow-create-record": (0, [23]),
    "url-threat-scan": (0, [78]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_workflow_has_only_true_faults(name):
    path = needs.published_sample(f"elastic/{name}.yaml")
    lines, faults = path.read_text(encoding="utf-8").split("\n"), load_file(path).faults
    errors = [fault for fault in faults if not fault.warning]

    for error in errors:
        assert f"type: {re.search(r'can run `(.+?)`', error.message)[1]}" in lines[error.line - 1]
    assert (len(errors), [fault.line for fault in faults if fault.warning]) == PUBLISHED[name]


@pytest.mark.parametrize("source", [WARNS, FAILS], ids=["usable", "faulty"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8-sig", "\r\n")])
def test_a_bom_or_crlf_changes_nothing(tmp_path, source, encoding, newline):
    path = tmp_path / "test.yaml"
    path.write_text(source, encoding="utf-8", newline="\n")
    clean = load_file(path)
    path.write_text(source, encoding=encoding, newline=newline)

    assert clean.faults
    assert load_file(path) == clean


def test_an_alias_bomb_is_refused(tmp_path):
    levels = [f"  a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]" for level in range(1, 12)]
    path = tmp_path / "bomb.yaml"
    path.write_text("\n".join([WARNS, "consts:", "  a0: &a0 x", *levels]), encoding="utf-8")

    (fault,) = load_file(path).faults
    assert "limit of 100,000" in fault.message
    assert not fault.warning


@pytest.mark.parametrize(
    ("files", "code", "starts"),
    [
        (["warns.yaml"], 0, ["warns.yaml:4: warning: no gate"]),
        (["fails.yaml"], 1, ["fails.yaml:4: warning: no gate", "fails.yaml:10: there is no step"]),
        (["gone.yaml", "warns.yaml"], 1, ["gone.yaml:1: cannot read", "warns.yaml:4: warning"]),
        ([], 2, []),
    ],
)
def test_the_command_exits_1_only_on_errors(tmp_path, monkeypatch, files, code, starts):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "warns.yaml").write_text(WARNS, encoding="utf-8")
    (tmp_path / "fails.yaml").write_text(FAILS, encoding="utf-8")

    done = CliRunner().invoke(app, ["check", *files])
    assert done.exit_code == code
    assert all(line.startswith(start) for line, start in zip(done.stdout.splitlines(), starts, strict=True))


def test_two_readings_of_one_text_share_neither_values_nor_the_name_of_the_file():
    first = Document("a: [1]\nb: 2", "one.yaml")
    first.data["a"].append(2)
    second = Document("a: [1]\nb: 2", "other.yaml")

    assert second.data == {"a": [1], "b": 2}
    assert str(second.fault(["b"], "wrong")) == "other.yaml:2: wrong"
