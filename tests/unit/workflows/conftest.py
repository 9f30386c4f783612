import textwrap

import pytest

from nodgate_engine.workflow.catalog import load_file
from nodgate_engine.workflow.checks import Surroundings

TOP = "name: Test\ntriggers: [{type: manual, inputs: [{name: host, type: string}]}]\nsteps:\n"
AROUND = Surroundings(
    policies=["default", "payments"],
    connectors={"fleet": (), "bank": ("payments",), "log": ()},
    unapproved_writes=["log"],
    platforms=[],
    holds_secret=lambda line: "a-configured-secret" in line,
    workflows=["child"],
)


@pytest.fixture
def assert_marked(tmp_path):
    """Checks steps whose faulty lines end in `#! words` for an error or `#? words` for a warning. No other may be."""

    def check(steps):
        lines = (TOP + textwrap.dedent(steps)).split("\n")
        source, expected = [], []
        for number, line in enumerate(lines, 1):
            text, *marks = line.split("  #")
            source.append(text)
            expected += [(number, mark[0] == "?", mark[2:]) for mark in marks]
        path = tmp_path / "test.yaml"
        path.write_text("\n".join(source), encoding="utf-8")
        workflow = load_file(path, AROUND)
        found = "\n".join(map(str, workflow.faults))

        assert [(each.line, each.warning) for each in workflow.faults] == [each[:2] for each in expected], found
        assert all(words in fault.message for fault, (*_, words) in zip(workflow.faults, expected, strict=True)), found
        assert (workflow.definition is not None) == all(warning for _, warning, _ in expected)

    return check
