"""The names that users' programs rely on, one to a line, and whether the manual shows them.

surface.txt lists those that a release has promised. `python -m tests.upgrades.surface` adds each name that the code
has and the manual shows.
"""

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
from nodgate_engine.ports import EventType
from tests.support.paths import ROOT

SNAPSHOT = Path(__file__).with_name("surface.txt")

# Other pages may move. These are in cards already posted, or registered with an identity provider.
_LINKED_PAGES = (
    "",
    "/requests/{id}",
    "/runs/{id}",
    "/cases/{id}",
    "/sign-in/oidc/{id}/back",
    "/sign-in/wecom/back",
    "/sign-in/feishu/back",
)
_DEVELOPER_EXTRAS = {"test", "lint", "bench", "fuzz"}
_NESTED_STEPS = ("steps", "fallback", "else", "default")
_VARIABLE = re.compile(
    r"""["']((?:NODGATE|OTEL)_[A-Z0-9_]+)["']|(?:environ\.get\(|environ\[|getenv\(|envvar=)["'](\w+)["'](?!\] =)"""
)
_CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
_WORD = re.compile(r"[\w-]+")


def promised():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def in_code():
    """Every name that the code offers, whether or not the manual shows it."""
    commands = _commands(typer.main.get_command(cli.app), "nodgate")
    return {*_routes(), *_config_keys(), *_workflow_keys(), *commands, *_client(), *_names(), *_variables(), *_exits()}


class Manual:
    """A name counts as shown if each word of it is in a code span or block, on any page and in either case."""

    def __init__(self, root=ROOT):
        pages = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("examples/**/*.md")]
        self._text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
        self._words = set(_WORD.findall(" ".join(_CODE.findall(self._text)).lower()))

    def shows(self, line):
        kind, _, name = line.partition(" ")
        if kind == "exit":
            return name.split()[-1] in _WORD.findall(self._text)
        name = re.sub(r"^[A-Z]+ | (gives \d+|takes|argument \d+|from)\b|\{\w+\}|\d+: |^(step|file|option) ", " ", name)
        return self._words.issuperset(_WORD.findall(name.lower()))


def exit_codes():
    """By command and meaning. Any command may also exit with 0, 1 for a failure or 2 for wrong usage."""
    return {
        "run": {outcome or "unfinished": code for outcome, code in runs.EXIT_CODES.items()},
        "exec": {error.__name__: code for error, code in exec_command.EXIT_CODES.items()}
        | {
            "cannot-start": exec_command.CANNOT_START,
            "not-found": exec_command.NOT_FOUND,
            "signal": exec_command.SIGNALLED,
        },
        "hook": {"denied": hook.BLOCK},
    }


def _exits():
    for command, codes in exit_codes().items():
        for meaning, code in codes.items():
            yield f"exit nodgate {command} {meaning} {code}"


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
    served = [page.path.replace("{id}", "[^/]+") for page in PAGES if page.method == "GET"]
    yield from (f"page /console{path}" for path in _LINKED_PAGES if any(re.fullmatch(each, path) for each in served))


def _config_keys():
    schema = _schema("config")
    return (f"config {key}" for key in _keys(schema, schema))


def _workflow_keys():
    """What all steps share is listed once, under `step`. So is the inside of a block such as `compensate`."""
    schema = _schema("workflow")
    yield from (f"workflow file {key}" for key in _keys(schema, schema, stop=_NESTED_STEPS))
    by_type = {}
    for part in schema["$defs"].values():
        properties = part.get("properties", {})
        if "name" in properties:
            for step_type in properties.get("type", {}).get("enum", ()):
                by_type.setdefault(step_type, set()).update(_keys(part, schema, stop=_NESTED_STEPS))
    shared = set.intersection(*by_type.values())
    for step_type, keys in by_type.items():
        yield f"workflow {step_type}"
        for key in keys:
            is_inside_a_block = "." in key and not key.startswith("with.")
            yield f"workflow {'step' if key in shared or is_inside_a_block else step_type} {key}"


def _schema(name):
    return json.loads((ROOT / f"schemas/{name}.schema.json").read_text(encoding="utf-8"))


def _keys(schema, root, at="", seen=(), stop=()):
    """The dotted path of each property in a JSON Schema. It does not look inside those named in `stop`."""
    if not isinstance(schema, dict):
        return
    reference = schema.get("$ref")
    if reference and reference not in seen:
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from _keys(target, root, at, (*seen, reference), stop)
    for name, inner in schema.get("properties", {}).items():
        yield at + name
        if name not in stop:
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
    yield from (f"variable {each.envvar}" for each in options if each.envvar)
    yield from (f"command {words} {flag}" for each in options for flag in (*each.opts, *each.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{words} {name}")


def _variables():
    """Those that the code reads or sets by name. `init` only writes some into a `.env`, for the user's own file."""
    for package in ("bot", "client", "engine"):
        for path in (ROOT / package).rglob("*.py"):
            if path.parent.name != "starter":
                yield from (f"variable {''.join(each)}" for each in _VARIABLE.findall(path.read_text(encoding="utf-8")))


def _client():
    """Read rather than imported, as the adapters' frameworks take seconds to load."""
    trees = {path.stem: ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.glob("client/nodgate/*.py")}
    private = [node for name, tree in trees.items() if re.match("_[a-z]", name) for node in tree.body]
    for name, tree in trees.items():
        module = "nodgate" if name == "__init__" else f"nodgate.{name}"
        for public in _exported(tree):
            for node in _named(public, tree.body) or _named(public, private):
                yield from _members(node, f"client {module}")
    (options,) = _named("Options", private)
    yield from (f"client option {each.target.id}" for each in options.body if isinstance(each, ast.AnnAssign))


def _exported(tree):
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    return []


def _named(name, nodes):
    return [node for node in nodes if getattr(node, "name", None) == name]


def _members(node, owner):
    """A class, attribute or function, with its public members or its parameters."""
    name = node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_")
    if name.startswith("_") and name != "__init__":
        return
    path = owner if name == "__init__" else f"{owner}.{name}"
    yield path
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            yield from _members(member, path)
    elif not isinstance(node, ast.AnnAssign):
        positional = [each.arg for each in node.args.args if each.arg != "self"]
        yield from (f"{path}({place}: {parameter})" for place, parameter in enumerate(positional, 1))
        yield from (f"{path}({each.arg}=)" for each in node.args.kwonlyargs)


def _names():
    yield from (f"event {name}" for name in get_args(EventType))
    documented = (ROOT / "docs/reference/monitoring.md").read_text(encoding="utf-8")
    yield from (f"metric {name}" for name in re.findall(r"^\| `(nodgate_\w+)`", documented, re.MULTILINE))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    yield from (f"extra {name}" for name in extras.keys() - _DEVELOPER_EXTRAS)


if __name__ == "__main__":
    names = promised() | set(filter(Manual().shows, in_code()))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(names)), encoding="utf-8")
