"""`nodgate approve`, `reject` and `request-changes`. The key says who answers, and only for what was shown."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from nodgate_bot.cli import output, story
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile, Json, OptionalKey, RunId, Url
from nodgate_engine.errors import Conflict

_SHORTEST_FINGERPRINT = 12  # as on a card

Fingerprint = Annotated[str | None, typer.Option(help="Answer only if the request has this one.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


def _command(*, approves: bool) -> Callable[..., None]:
    def decide(
        run: RunId,
        pairs: Annotated[
            list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="The form's other fields.")
        ] = None,
        note: Annotated[str, typer.Option(help="Why, for the record.")] = "",
        fingerprint: Fingerprint = None,
        yes: Yes = False,
        url: Url = None,
        key: OptionalKey = None,
        config: ConfigFile = DEFAULT_CONFIG,
        json: Json = False,
    ) -> None:
        from nodgate_bot.cli import remote

        _require_long_enough(fingerprint)
        gateway = remote.connect(config, url, key, "decide")
        request = _open_request(gateway.execution(run), fingerprint or "")
        if approves and request["changesRequested"]:
            raise Conflict("changes have been requested, so this version cannot be approved; wait for the revised one")
        answer = _answer(request, pairs or [], note, approves=approves)
        typer.echo("\n".join([*story.of_request(request), *story.of_answer(answer), ""]), err=json)
        if not yes:
            agree = "Approve" if request["isApproval"] else "Submit"
            verb = agree if approves else "Reject"
            typer.confirm(f"{verb} this?", abort=True, err=True)
        shown = {"requestId": request["id"], "fingerprint": request["fingerprint"]}
        gateway.post(f"{remote.execution_path(run)}/resume", {"input": answer, **shown})
        status = next(each["status"] for each in gateway.execution(run)["requests"] if each["id"] == request["id"])
        if json:
            output.as_json({"executionId": run, **shown, "status": status})
        elif status == "pending":
            print("Your approval is counted. The request needs more.")
        else:
            print(f"The request is {output.printable(status)}.")

    return decide


approve = _command(approves=True)
reject = _command(approves=False)


def request_changes(
    run: RunId,
    note: Annotated[str, typer.Option(help="What should change.")],
    fingerprint: Fingerprint = None,
    yes: Yes = False,
    url: Url = None,
    key: OptionalKey = None,
    config: ConfigFile = DEFAULT_CONFIG,
    json: Json = False,
) -> None:
    """Read a run's open request, and send it back to its caller with a note. Nobody can then approve it."""
    from nodgate_bot.cli import remote

    _require_long_enough(fingerprint)
    gateway = remote.connect(config, url, key, "decide")
    request = _open_request(gateway.execution(run), fingerprint or "")
    if not request["revisable"]:
        raise Conflict("this request is not `revisable`, so it cannot be sent back; approve or reject it")
    typer.echo("\n".join([*story.of_request(request), *story.of_answer({"note": note}), ""]), err=json)
    if not yes:
        typer.confirm("Request these changes?", abort=True, err=True)
    shown = {"requestId": request["id"], "fingerprint": request["fingerprint"]}
    answer = gateway.post(f"{remote.execution_path(run)}/request-changes", {"note": note, **shown})
    if json:
        output.as_json({"executionId": run, **shown, "status": request["status"]})
    else:
        print(output.printable(answer["message"]))


def _require_long_enough(fingerprint: str | None) -> None:
    if fingerprint is not None and len(fingerprint) < _SHORTEST_FINGERPRINT:
        raise typer.BadParameter(f"give at least the first {_SHORTEST_FINGERPRINT} characters of the fingerprint")


def _open_request(execution: dict[str, Any], fingerprint: str) -> dict[str, Any]:
    request: dict[str, Any] | None = next(
        (each for each in execution["requests"] if each["id"] == execution["requestId"]), None
    )
    if request is None:
        raise Conflict(f"this run is not waiting for an answer: {_why_not_asking(execution)}")
    if not request["fingerprint"].startswith(fingerprint):
        raise Conflict("the open request has another fingerprint; read it again with `nodgate show`")
    return request


def _answer(request: dict[str, Any], pairs: list[str], note: str, *, approves: bool) -> dict[str, Any]:
    """The answer in full, so that defaults and an earlier approver's values are seen before they are agreed to."""
    from nodgate_bot.cli import typed_inputs
    from nodgate_engine.cards import NOTE_FIELDS
    from nodgate_engine.workflow import schemas

    form = request["form"]
    is_approval = request["isApproval"]
    if not approves and not is_approval:
        raise Conflict("this is a form, and any answer lets the run go on; to stop it, cancel the run")
    given = typed_inputs.typed(pairs, form)
    if is_approval and "approved" in given:
        raise typer.BadParameter("leave out `approved`: the command says which")
    if note:
        in_form = (name for name in NOTE_FIELDS if name in form.get("properties", {}))
        given[next(in_form, NOTE_FIELDS[0])] = note
    agreed = request["votes"][0]["values"] if request["votes"] else {}
    implied = schemas.defaults(form) | agreed if approves else {}
    return implied | given | ({"approved": approves} if is_approval else {})


def _why_not_asking(execution: dict[str, Any]) -> str:
    if execution["finishedAt"]:
        return f"it has already ended ({output.printable(story.state(execution))})"
    if execution["requests"]:
        closed_as = output.printable(execution["requests"][-1]["status"])
        return f"its request is already closed ({closed_as}); `nodgate show` says what has happened since"
    return "it has not asked anyone yet"
