"""The reference lists every key, default, command, option and route that the code has, and no other."""

import re

import typer

from nodgate_bot import cli
from nodgate_bot.config.settings import Config
from nodgate_engine.workflow.document import Document
from tests.scenarios.guides.kit import text_of

REQUIRED = "required"
IN_WORDS = "no single value, so the page says it in words"
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def rows_of(page):
    """The cells of each table row that starts with code."""
    lines = re.findall(r"^\| (`.*)\|$", text_of(page), re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def documented_default(cell):
    if cell == REQUIRED:
        return REQUIRED
    if not cell.startswith("`"):
        return IN_WORDS
    (written,) = code_in(cell)
    duration = re.fullmatch(r"(\d+)([smhd])", written)
    if duration:
        return int(duration[1]) * SECONDS[duration[2]]
    return Document(f"value: {written}", "default").data["value"]


def section_in(field, definitions, path):
    """The model that a field holds, alone or in a map or a list, and the path of its keys. None for a plain value."""
    if "$ref" in field:
        target = definitions[field["$ref"].rpartition("/")[2]]
        return (target, path) if "properties" in target else None
    inner = [(each, path) for each in field.get("anyOf", ())]
    inner.append((field.get("additionalProperties"), f"{path}.NAME"))
    inner.append((field.get("items"), f"{path}[]"))
    found = [section_in(each, definitions, place) for each, place in inner if isinstance(each, dict)]
    return next(filter(None, found), None)


def defaults_in(model, definitions, prefix=""):
    for name, field in model["properties"].items():
        section = section_in(field, definitions, prefix + name)
        if section:
            yield from defaults_in(section[0], definitions, f"{section[1]}.")
        elif name in model.get("required", ()):
            yield prefix + name, REQUIRED
        elif field.get("default") in (None, "", [], {}):
            yield prefix + name, IN_WORDS
        else:
            yield prefix + name, field["default"]


def test_the_configuration_reference_has_each_key_with_its_default():
    schema = Config.model_json_schema()
    real = dict(defaults_in(schema, schema["$defs"]))
    real["database"] = Config.model_fields["database"].default.get_secret_value()  # the schema masks it
    rows = rows_of("docs/reference/configuration.md")
    documented = {key: documented_default(default) for keys, default, _ in rows for key in code_in(keys)}
    # The page says "all" for these, and lists them under Events.
    documented["receivers.NAME.events"] = [
        name for names, _ in rows_of("docs/reference/events.md") for name in code_in(names)
    ]

    assert documented == real


def options_of(command, words=()):
    """Each command's words, with its number of arguments and its options."""
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            yield from options_of(inner, (*words, name))
        return
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    flags = {flag for each in command.params if each not in arguments for flag in each.opts}
    yield " ".join(words), (len(arguments), flags - {"-c"})  # the page gives `-c` once, at its top


def test_the_command_reference_has_each_command_with_its_arguments_and_options():
    page = "docs/reference/commands.md"
    all_take_config = re.split(r"All\s+take\s+`--config`", text_of(page))[1]
    documented = {}
    for usages, _, options in rows_of(page):
        for usage in code_in(usages):
            flags = set(options.strip("`").split())
            if f"| {usages} |" in all_take_config:
                flags.add("--config")
            name = " ".join(word for word in usage.split() if word.islower())
            arguments = [word for word in usage.split() if word.isupper()]
            documented[name] = (len(arguments), flags)

    assert documented == dict(options_of(typer.main.get_command(cli.app)))


async def test_the_api_reference_has_each_route(lite):
    await lite.start()
    paths = (await lite.call("GET", "/openapi.json")).body["paths"]
    real = {f"{method.upper()} {path}" for path in paths if path.startswith("/api/") for method in paths[path]}

    assert set(re.findall(r"`([A-Z]+ /api/[^`]+)`", text_of("docs/reference/api.md"))) == real
