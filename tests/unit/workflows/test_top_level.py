from nodgate_engine.workflow.catalog import load_file


def test_a_fault_at_the_top_does_not_hide_those_in_the_steps(tmp_path):
    path = tmp_path / "both.yaml"
    path.write_text("name: x\nversion: 1\ntrigers: []\nsteps:\n  - {name: a, type: console, if: 'steps.b.error: *'}\n")

    workflow = load_file(path)

    assert workflow.definition is None
    assert [fault.line for fault in workflow.faults] == [1, 2, 3, 5]
    assert "no step named `b`" in workflow.faults[-1].message
