"""The public surface as lines of text. `python -m tests.upgrades.surface` adds what is new to the snapshot."""

import ast
import json
import re
import tomllib
from pathlib import Path
from typing import get_args

import typer

from nodgate_bot import cli
from nodgate_bot.api import app
from nodgate_bot.cli import exec as exec_command
from nodgate_bot.cli import hook, runs
from nodgate_bot.console.app import PAGES
from nodgate_engine.events import EventType
from tests.support.paths import ROOT

SNAPSHOT = Path(__file__).with_name("surface.txt")
_LINKED_PAGES = ("", "/requests/{id}", "/runs/{id}", "/cases/{id}", "/sign-in/oidc/{id}/back", "/sign-in/wecom/back")


def surface():
    commands = _commands(typer.main.get_command(cli.app), "nodgate")
    return {*_routes(), *_files(), *commands, *_client(), *_names(), *_variables(), *_exits()}


def _routes():
    description = app.describe(app.ROUTES)
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            yield route
            yield from (f"{route} ?{each['name']}" for each in operation.get("parameters", ()) if each["in"] == "query")
            answers = {f"gives {status}": each for status, each in operation["responses"].items() if status[0] == "2"}
            for label, part in ({"takes": operation.get("requestBody", {})} | answers).items():
                schema = part.get("content", {}).get("application/json", {}).get("schema", {})
                yield from (f"{route} {label} {key}" for key in _keys(schema, description))
    # Other pages may move. These are in cards already posted, or registered with an identity provider.
    yield from (f"page /console{page.path}" for page in PAGES if page.method == "GET" and page.path in _LINKED_PAGES)


def _files():
    config, workflow = (
        json.loads((ROOT / f"schemas/{each}.schema.json").read_text()) for each in ("config", "workflow")
    )
    yield from (f"config {key}" for key in _keys(config, config))
    for name, part in {"": workflow, **workflow["$defs"]}.items():
        kinds = part.get("properties", {}).get("type", {}).get("enum")
        if not name or (kinds and "name" in part["properties"]):
            for kind in kinds if name else ["file"]:
                yield from (
                    f"workflow {kind} {key}" for key in _keys(part, workflow, stop="steps|fallback|else|default")
                )


def _keys(schema, root, at="", seen=(), stop="$^"):
    if not isinstance(schema, dict):
        return
    if (reference := schema.get("$ref")) and reference not in seen:
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from _keys(target, root, at, (*seen, reference), stop)
    for name, inner in schema.get("properties", {}).items():
        yield at + name
        if not re.fullmatch(stop, name):
            yield from _keys(inner, root, f"{at}{name}.", seen, stop)
    yield from _keys(schema.get("additionalProperties"), root, f"{at}*.", seen, stop)
    for inner in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _keys(inner, root, at, seen, stop)


def _commands(command, words):
    yield f"command {words}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"command {words} argument {place}" for place, _ in enumerate(arguments, 1))
    options = [each for each in command.params if each not in arguments]
    yield from (f"command {words} {each.opts[0]} from {each.envvar}" for each in options if each.envvar)
    yield from (f"command {words} {flag}" for each in options for flag in (*each.opts, *each.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{words} {name}")


def _variables():
    """Those that the code reads or sets by name. `init` only writes some into a `.env`, for the user's own file."""
    named = (
        r"""["']((?:NODGATE|OTEL)_[A-Z0-9_]+)["']|(?:environ\.get\(|environ\[|getenv\(|envvar=)["'](\w+)["'](?!\] =)"""
    )
    for package in ("bot", "client", "engine"):
        for path in (ROOT / package).rglob("*.py"):
            if path.parent.name != "starter":
                yield from (f"variable {''.join(each)}" for each in re.findall(named, path.read_text(encoding="utf-8")))


def exit_codes():
    """By command and meaning. Any command may also exit with 0, 1 for a failure or 2 for wrong usage."""
    return {
        "run": {outcome or "unfinished": code for outcome, code in runs._EXIT_CODES.items()},
        "exec": {error.__name__: code for error, code in exec_command._CODES.items()}
        | {
            "cannot-start": exec_command._CANNOT_START,
            "not-found": exec_command._NOT_FOUND,
            "signal": exec_command._SIGNALLED,
        },
        "hook": {"denied": hook.BLOCK},
    }


def _exits():
    for command, codes in exit_codes().items():
        yield from (f"exit nodgate {command} {meaning} {code}" for meaning, code in codes.items())


def _client():
    """Read rather than imported, as the adapters' frameworks take seconds to load."""
    trees = {path.stem: ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.glob("client/nodgate/*.py")}
    shared = [node for name, tree in trees.items() if re.match("_[a-z]", name) for node in tree.body]
    for name, tree in trees.items():
        listed = [
            each.value for each in tree.body if isinstance(each, ast.Assign) and "__all__" in ast.dump(each.targets[0])
        ]
        module = "nodgate" if name == "__init__" else f"nodgate.{name}"
        for public in ast.literal_eval(listed[0]) if listed else ():
            own = [each for each in tree.body if getattr(each, "name", None) == public]
            for node in own or [each for each in shared if getattr(each, "name", None) == public]:
                yield from _members(node, f"client {module}")
    yield from _members(next(each for each in shared if getattr(each, "name", None) == "Options"), "client option")


def _members(node, owner):
    name = node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_")
    if re.match("_(?!_)", name):
        return
    yield f"{owner}.{name}"
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            yield from _members(member, f"{owner}.{name}")
    elif not isinstance(node, ast.AnnAssign):
        yield from (f"{owner}.{name}({place}: {each.arg})" for place, each in enumerate(node.args.args))
        yield from (f"{owner}.{name}({each.arg}=)" for each in node.args.kwonlyargs)


def _names():
    yield from (f"event {name}" for name in get_args(EventType))
    documented = (ROOT / "docs/reference/monitoring.md").read_text(encoding="utf-8")
    yield from (f"metric {name}" for name in re.findall(r"^\| `(nodgate_\w+)`", documented, re.MULTILINE))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    yield from (f"extra {name}" for name in extras.keys() - {"test", "lint", "bench", "fuzz"})


def released():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    SNAPSHOT.touch()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(released() | surface())), encoding="utf-8")
