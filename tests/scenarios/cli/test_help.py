"""`--version`, and what `--help` prints for every command."""

import re
from importlib.metadata import version

import typer
from typer.testing import CliRunner

from nodgate_bot import cli


def paths_of(command, path=()):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from paths_of(inner, (*path, name))


def help_of(command, path):
    """From a command that is built already, as building all of them for each is slow."""
    context = command.make_context("nodgate", [], resilient_parsing=True)
    for name in path:
        command = command.commands[name]
        context = command.make_context(name, [], parent=context, resilient_parsing=True)
    return command.get_help(context)


def test_version_is_that_of_the_installed_package():
    result = CliRunner().invoke(cli.app, ["--version"])

    assert (result.exit_code, result.output) == (0, f"nodgate {version('nodgate')}\n")


def test_every_command_is_listed_under_a_heading():
    shown = CliRunner().invoke(cli.app, ["--help"]).output

    sections = [part for part in shown.split("\n\n")[2:] if not part.startswith("Options:")]
    listed = {name: part.partition(":")[0] for part in sections for name in re.findall(r"(?m)^  (\S+)", part)}
    assert listed.keys() == typer.main.get_command(cli.app).commands.keys()
    assert (listed["check"], listed["serve"], listed["cases"]) == ("Try a workflow", "Set up and serve", "Operate")


def test_a_group_without_a_command_shows_its_help():
    for path in ([], ["cases"], ["bridge"]):
        assert CliRunner().invoke(cli.app, path).output == CliRunner().invoke(cli.app, [*path, "--help"]).output


def test_no_help_shows_a_python_type():
    program = typer.main.get_command(cli.app)
    for path in paths_of(program):
        shown = help_of(program, path)
        assert "--help" in shown, path
        assert not re.search(r"<[\w|\[\] -]+>|\{\w+\}|x[<>]=|\b(None|False|INTEGER)\b| at 0x", shown), shown


def test_help_says_what_an_option_takes():
    shown = " ".join(CliRunner().invoke(cli.app, ["run", "--help"]).output.split())

    assert "run [OPTIONS] WORKFLOW [NAME=VALUE | NAME@PATH]..." in shown
    assert "--wait SECONDS" in shown
    assert "-c, --config FILE The configuration file. [default: nodgate.yml; env: NODGATE_CONFIG]" in shown
