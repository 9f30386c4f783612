"""What `--help` prints. Typer's own shows each option's Python type, which tells a user nothing."""

import inspect
import shutil
from collections.abc import Iterator
from typing import Any

from typer.core import TyperCommand, TyperGroup

_WIDEST = 110
# What an option takes, where the last word of its name does not say.
_VALUES = {
    **dict.fromkeys(("wait", "patience", "report-within", "timeout"), "SECONDS"),
    **dict.fromkeys(("config", "private-key", "attach", "rules", "checkpoint", "keys", "html", "junit"), "FILE"),
    **dict.fromkeys(("on-behalf-of", "editable", "secret", "env"), "NAME"),
    **dict.fromkeys(("reason", "note", "title", "message", "evidence"), "TEXT"),
    **dict.fromkeys(("state", "files-from"), "FOLDER"),
    **dict.fromkeys(("inputs", "result"), "JSON"),
    **dict.fromkeys(("since", "for"), "DURATION"),
    **dict.fromkeys(("from", "to"), "DAY"),
    "output": "PATH",
}


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_in_usage(each) for each in self.get_params(ctx) if _is_argument(each))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Left to itself, typer shows nothing here, as it expects rich to have printed the help.
        if not args and self.no_args_is_help and not ctx.resilient_parsing:
            print(ctx.get_help())
            ctx.exit(2)
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)
        groups: dict[str, list[tuple[str, str]]] = {}
        for name in self.list_commands(ctx):
            command = self.commands[name]
            heading = getattr(command, "rich_help_panel", None)
            rows = groups.setdefault(heading if isinstance(heading, str) else "Commands", [])
            rows.append((name, _first_sentence(command.help or "")))
        widest = max(map(len, self.commands))
        for heading, rows in groups.items():
            _write_section(formatter, heading, [(name.ljust(widest), text) for name, text in rows])


def _write_help(command: TyperCommand | TyperGroup, ctx: Any, formatter: Any) -> None:
    formatter.width = max(50, min(shutil.get_terminal_size().columns - 2, _WIDEST))
    command.format_usage(ctx, formatter)
    formatter.write_paragraph()
    formatter.write_text(inspect.cleandoc(command.help or ""))
    shown: list[Any] = [each for each in command.get_params(ctx) if not getattr(each, "hidden", False)]
    arguments = [(_argument(each), _described(each)) for each in shown if _is_argument(each) and each.help]
    _write_section(formatter, "Arguments", arguments)
    _write_section(
        formatter, "Options", [(_option(each), _described(each)) for each in shown if not _is_argument(each)]
    )


def _write_section(formatter: Any, heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows)


def _first_sentence(text: str) -> str:
    return " ".join(text.split()).partition(". ")[0].removesuffix(".") + "."


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _argument(argument: Any) -> str:
    name = argument.name.strip("_").upper().replace("_", "-")
    return str(argument.metavar or _choices(argument) or name + ("..." if argument.nargs == -1 else ""))


def _in_usage(argument: Any) -> str:
    written = _argument(argument)
    return written if argument.required or written.startswith("[") else f"[{written}]"


def _option(option: Any) -> str:
    names = " / ".join(", ".join(sorted(each, key=len)) for each in (option.opts, option.secondary_opts) if each)
    if option.is_flag:
        return names
    name = max(option.opts, key=len).lstrip("-")
    return f"{names} {option.metavar or _choices(option) or _VALUES.get(name) or name.rpartition('-')[2].upper()}"


def _choices(parameter: Any) -> str:
    kind = getattr(parameter, "type_descriptor", None) or parameter.type  # by typer's release
    return "|".join(map(str, getattr(kind, "choices", None) or ()))


def _described(parameter: Any) -> str:
    notes = "; ".join(_notes(parameter))
    return f"{parameter.help or ''} [{notes}]".strip() if notes else parameter.help or ""


def _notes(parameter: Any) -> Iterator[str]:
    if parameter.required and not _is_argument(parameter):
        yield "required"
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    if parameter.show_default and default not in (None, "") and not isinstance(default, bool | list | tuple):
        yield f"default: {default}"
    if parameter.envvar:
        yield f"env: {parameter.envvar}"
