"""Files and JSON past a limit are refused without the work that reading all of them would take."""

import os
from pathlib import Path
from threading import Thread

import pytest

from nodgate_engine.values import parse_json
from nodgate_engine.workflow.catalog import load_file, load_text
from tests.scenarios.workflows.kit import assign, step
from tests.support.flows import flow, post


def errors_in(source):
    return [fault.message for fault in load_text(source, Path("test.yaml"), None).errors]


@pytest.mark.parametrize("depth", [65, 5000])
def test_json_nested_to_any_depth_is_told_our_limit(depth):
    with pytest.raises(ValueError, match="64 levels"):
        parse_json("[" * depth + "]" * depth)


def test_reading_stops_at_the_limit_on_values():
    # The quick count gives up at this anchor's name, which only the slow parser takes.
    source = "a: &锚 [" + "1," * 100_000 + "[never closed"

    assert "100,000 values" in errors_in(source)[0]


def with_an_unknown_alias(values):
    """Only the slow parser minds the alias. The map, its keys, the alias and the list are five of the values."""
    return "a: *unknown\nb:\n" + "- 甲\n" * (values - 5)


def test_a_long_file_is_counted_before_the_slow_parser_reads_it():
    (fault,) = load_text(with_an_unknown_alias(100_001), Path("test.yaml"), None).errors

    assert "100,000 values" in fault.message
    assert fault.line == 99_998


def test_the_count_refuses_nothing_inside_the_limit():
    (error,) = errors_in(with_an_unknown_alias(100_000))

    assert "undefined alias" in error


@pytest.mark.parametrize("character", ["\x00", "\ud800"])
def test_the_count_leaves_other_faults_to_the_parser(character):
    (error,) = errors_in(f"a: [{character}" + "1," * 110_000)

    assert "100,000 values" not in error


def test_a_pipe_is_held_to_the_limit_on_a_file(tmp_path):
    pipe = tmp_path / "piped.yaml"
    os.mkfifo(pipe)
    Thread(target=pipe.write_bytes, args=[b"#" * (2**20 + 1)], daemon=True).start()

    assert "1 MiB" in load_file(pipe).errors[0].message


@pytest.mark.parametrize(
    "steps",
    [
        [assign("a", "{" + ", ".join(f'v{n}: "{{{{ steps.b{n} }}}}"' for n in range(120)) + "}")],
        [step("a", "console", *(f"key{n}: 1" for n in range(120)))],
    ],
)
def test_checking_stops_after_a_hundred_errors_and_says_so(steps):
    errors = errors_in(flow(*steps))

    assert len(errors) == 101
    assert "only 100 errors are listed; mend them and check again" in errors


def test_no_number_of_warnings_hides_an_error():
    assert errors_in(flow(*(post(f"s{n}") for n in range(120)), step("last", "http", "with: {path: /}"))) == [
        "an http step needs a `connector-id` or `with.url`"
    ]
