"""`nodgate cases`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nodgate_bot.cli import offline, output
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, Json, Key, Reason, json_object
from nodgate_engine.errors import Forbidden, Invalid

if TYPE_CHECKING:
    from nodgate_bot.api.cases import CaseView
    from nodgate_bot.assembly import Assembly
    from nodgate_bot.case_text import CaseText
    from nodgate_engine.access import Principal
    from nodgate_engine.engine import Engine
    from nodgate_engine.services.cases import WholeCase

_Shown = tuple["CaseView", "CaseText"]

app = typer.Typer(help="Settle what the gateway could not: the operator queue.", no_args_is_help=True)

CaseId = Annotated[str, typer.Argument(metavar="CASE")]
Version = Annotated[int | None, typer.Option(help="Act only if the case is still at this version.")]
Result = Annotated[str | None, typer.Option(help="The reply's body as JSON, for later steps and the compensation.")]
Fields = Annotated[
    list[str] | None, typer.Option("--field", metavar="NAME=TEXT", help="A value that `cases show` lists as needed.")
]

_PLAIN_COMMANDS = {
    "reconcile": "Ask the other system again.",
    "retry": "Send the step again. If it may have been applied, --reason must say how you know that it was not.",
    "compensate": "Give up on a failed step and run the compensations, or retry one that failed.",
    "skip": "Go on without settling this. Takes the admin role, and the risk as --reason.",
    "terminate": "End the run as it stands. Nothing more is sent or compensated. An unknown outcome keeps its case.",
    "migrate": "Move the run to its workflow's present definition.",
}
_LABELS = {"response": "its own reply", "problem": "its last try", "lookup": "lookup's answer"}


@app.command("list")
def list_(
    closed: Annotated[bool, typer.Option("--closed", help="List the closed cases instead.")] = False,
    page: Annotated[int, typer.Option(min=1, max=1_000_000)] = 1,
    config: ConfigFile = DEFAULT_CONFIG,
    json: Json = False,
) -> None:
    """List cases, oldest first, a hundred to a page."""
    states = ["closed"] if closed else ["open", "working"]

    async def read(engine: "Engine", admin: "Principal") -> list[_Shown]:
        found, _ = await engine.cases.page(admin, states, number=page, size=100)
        return [_shown(engine, each) for each in found]

    found = offline.as_admin(config, read)
    if json:
        output.as_json([case.model_dump() for case, _ in found])
    elif found:
        headings = ("case", "status", "class", "workflow", "step", "opened", "about", "amount")
        output.as_table((*headings, "settled" if closed else "taken by"), [_row(*each) for each in found], whole=1)
    else:
        print("There are no cases.")


def _row(case: "CaseView", text: "CaseText") -> tuple[str | None, ...]:
    about = f"{case.about.title} ({case.about.values})" if case.about.values else case.about.title
    where = (case.id, case.status, case.error_class, case.workflow_id, case.step_id, case.opened_at)
    return (*where, about, case.about.amount_text, text.settlement or case.taken_by)


@app.command()
def show(case: CaseId, config: ConfigFile = DEFAULT_CONFIG, json: Json = False) -> None:
    """Show a case's evidence, and what each command would do."""

    async def read(engine: "Engine", admin: "Principal") -> _Shown:
        return _shown(engine, await engine.cases.get(admin, case))

    found, text = offline.as_admin(config, read)
    if json:
        output.as_json(found.model_dump())
    else:
        _describe(found, text)


def _shown(engine: "Engine", whole: "WholeCase") -> _Shown:
    from nodgate_bot.api.cases import view
    from nodgate_bot.case_text import CaseText
    from nodgate_bot.words import ENGLISH, Words

    rules = engine.config.rules
    return view(whole, rules), CaseText(whole.case.listed, rules, Words(ENGLISH, None))


def _describe(case: "CaseView", text: "CaseText") -> None:
    lists = {"succeeded": case.succeeded, "unknown": case.unknown, "compensations": case.compensations}
    rows = {
        "about": case.about.title,
        "amount": case.about.amount_text,
        "values": case.about.values or None,
        "what happened": text.headline,
        "class": case.error_class,
        "status": f"{case.status}, version {case.version}",
        "taken by": case.taken_by,
        "settled": text.settlement or None,
        "run": f"{case.execution_id} of {case.workflow_id} ({case.definition_hash[:12]})",
        "run's error": (case.run_error or {}).get("message"),
        "step": case.step_id,
        "problem": case.operation.problem,
        **{_LABELS.get(name, name.replace("_", " ")): value for name, value in case.evidence},
        "its undo needs": ", ".join(case.needs) or None,
        **{
            name: ", ".join(f"{each.step_id} ({each.status})" for each in found) or None
            for name, found in lists.items()
        },
        "commands": ", ".join(case.commands) or None,
    }
    effects = [
        (f"  {name}", f"{effect} Only an admin may." if name in case.needs_admin else effect)
        for name, effect in case.effects.items()
    ]
    history = [(entry["at"], f"{text.event(entry)} {text.result(entry)}") for entry in case.history]
    output.as_table(("case", case.id), [*rows.items(), *effects, *history])


@app.command()
def take(
    case: CaseId,
    key: Key,
    taken_from: Annotated[str | None, typer.Option("--from", metavar="NAME", help="Take it over from them.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Take a case, so that others' commands are refused."""
    _as_operator(config, case, key, lambda engine, operator: engine.cases.take(operator, case, taken_from))
    print("The case is yours.")


@app.command()
def give_back(case: CaseId, key: Key, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Give back a case that you took."""
    _as_operator(config, case, key, lambda engine, operator: engine.cases.give_back(operator, case))
    print("Nobody has the case now.")


@app.command()
def resolve(
    case: CaseId,
    outcome: Literal["succeeded", "failed"],
    evidence: Annotated[str, typer.Option(help="Where this is on record, such as a ticket or a statement line.")],
    key: Key,
    result: Result = None,
    field: Fields = None,
    result_later: Annotated[bool, typer.Option("--result-later", help="Go on now, and `supply` them later.")] = False,
    reason: Reason = "",
    version: Version = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Record what really happened."""
    found = {"outcome": outcome, "evidence": evidence, "result_later": result_later} | _values(result, field)
    _give(config, case, key, name="resolve", reason=reason, version=version, **found)


@app.command()
def supply(
    case: CaseId,
    key: Key,
    result: Result = None,
    field: Fields = None,
    reason: Reason = "",
    version: Version = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Add the values that a write's compensation needs from its reply. One that was waiting for them is sent."""
    _give(config, case, key, name="supply", reason=reason, version=version, **_values(result, field))


def _values(result: str | None, fields: list[str] | None) -> dict[str, Any]:
    if any("=" not in each for each in fields or ()):
        raise Invalid("write each --field as NAME=TEXT, such as data.id=ch_1")
    named = {name: text for name, _, text in (each.partition("=") for each in fields or ())}
    return {"result": json_object(result) if result else None, "fields": named}


@app.command()
def correct(
    case: CaseId,
    inputs: Annotated[str, typer.Option(help="The corrected inputs, as a JSON object.")],
    key: Key,
    reason: Reason = "",
    version: Version = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Change inputs that the workflow marks correctable. The step then needs a new approval."""
    _give(config, case, key, name="correct", reason=reason, version=version, inputs=json_object(inputs))


def _plain_command(name: str) -> Callable[..., None]:
    def run(
        case: CaseId, key: Key, reason: Reason = "", version: Version = None, config: ConfigFile = DEFAULT_CONFIG
    ) -> None:
        _give(config, case, key, name=name, reason=reason, version=version)

    return run


for _name, _help in _PLAIN_COMMANDS.items():
    app.command(_name, help=_help)(_plain_command(_name))


def _give(config: Path, case: str, key: str, **order: Any) -> None:
    from nodgate_engine.records import Command

    after, text = _as_operator(
        config, case, key, lambda engine, operator: engine.cases.command(operator, case, Command(**order))
    )
    results = [text.result(entry) for entry in after.history if entry["command"] == order["name"]]
    print(f"Done. The case is {after.status}, at version {after.version}.")
    print(output.printable(results[-1]))


def _as_operator(config: Path, case: str, key: str, act: "Callable[[Engine, Principal], Awaitable[object]]") -> _Shown:
    """Act as the key's person, and return the case as it is afterwards."""
    from nodgate_engine.access import GATEWAY

    async def run(parts: "Assembly") -> _Shown:
        engine = parts.engine
        caller = parts.keys.holder(key)
        if caller is None:
            raise Forbidden("that key is not under `api_keys`; pass yours as --key or in NODGATE_KEY")
        await caller.require_active(engine)
        await engine.replica.store_definitions(GATEWAY)
        operator = engine.principal(caller.actor)
        await act(engine, operator)
        return _shown(engine, await engine.cases.get(operator, case))

    return offline.with_engine(config, run)
