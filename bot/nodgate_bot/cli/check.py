"""`nodgate check` and `nodgate schema`, which run nothing."""

import atexit
import gc
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nodgate_bot.cli import output

if TYPE_CHECKING:
    from nodgate_engine.workflow.catalog import Workflow
    from nodgate_engine.workflow.document import Fault


def check(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Workflow files. Left out, all of the configuration's.")
    ] = None,
    config: Annotated[Path | None, typer.Option("--config", "-c", help="Also check policies and connectors.")] = None,
) -> None:
    """Check workflows. Prints `file:line: message`, and exits 1 if any is an error."""
    from nodgate_engine.workflow.catalog import load_file

    atexit.register(gc.freeze)  # or Python would spend a sixth of the time freeing what it imported
    if config:
        workflows, advice = _with_config(config, files)
    elif files:
        workflows = [load_file(path, None) for path in files]
        advice = []
    else:
        raise typer.BadParameter("name a workflow file, or give --config")
    faults = [*dict.fromkeys(fault for workflow in workflows for fault in workflow.faults), *advice]
    for fault in faults:
        print(fault)
    errors = sum(not fault.warning for fault in faults)
    typer.echo(f"{len(workflows)} checked: {errors} error(s), {len(faults) - errors} warning(s)", err=True)
    raise typer.Exit(1 if errors else 0)


def _with_config(config: Path, files: list[Path] | None) -> "tuple[list[Workflow], list[Fault]]":
    """The workflows, and warnings about the configuration."""
    from nodgate_bot.config import amount_checks, load_config
    from nodgate_bot.config.checks import advice, advice_on_starters
    from nodgate_bot.config.key_advice import advice_on_keys, advice_on_workflows_of_keys
    from nodgate_bot.config.loading import read_document, surroundings
    from nodgate_engine.workflow.catalog import load_file, load_folder, with_folder

    settings = load_config(config)
    around = surroundings(settings)
    if files:
        around = with_folder(settings.workflows, around)
        workflows = [load_file(path, around) for path in files]
    else:
        workflows = list(load_folder(settings.workflows, around).values())
    warnings = [*advice(settings), *advice_on_keys(settings, time.time())]
    warnings += amount_checks.advice_on_workflows(settings.rules, workflows)
    if not files:
        ids = [workflow.id for workflow in workflows]
        warnings += [*advice_on_starters(settings, ids), *advice_on_workflows_of_keys(settings, ids)]
    document = read_document(config)
    return workflows, [document.fault(*each, warning=True) for each in warnings]


def schema(kind: Literal["workflow", "config"]) -> None:
    """Print the JSON Schema of a workflow file or of the configuration, for an editor."""
    from nodgate_bot.config import Config
    from nodgate_engine.workflow.definition import workflow_schema

    described = workflow_schema() if kind == "workflow" else Config.model_json_schema()
    output.as_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **described})
