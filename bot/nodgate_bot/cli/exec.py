"""`nodgate exec`: one command, run once, after a person has approved it."""

import json
import logging
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import nodgate
from nodgate import _protocol
from nodgate._approval import Approval
from nodgate._client import Exchange
from nodgate._protocol import Options, Question, State
from nodgate_bot.cli import covered_files, exec_message
from nodgate_bot.cli.covered_files import MOST_FILES, TOO_LARGE, Files, changes
from nodgate_bot.cli.options import Gateway, OnBehalfOf, OptionalKey, Outputs, Patience, Policy, ReportWithin
from nodgate_bot.cli.output import printable

# Clear of the codes that commands commonly use, and of the shell's own.
EXIT_CODES = {
    nodgate.Rejected: 110,
    nodgate.Expired: 111,
    nodgate.Unreachable: 112,
    nodgate.Cancelled: 113,
    nodgate.StillPending: 114,
    nodgate.AlreadyClaimed: 115,
    nodgate.Refused: 116,
    nodgate.ChangesRequested: 117,
}
CANNOT_START = 126
NOT_FOUND = 127
SIGNALLED = 128
_LONGEST_VARIABLE = 130_000  # Linux starts no program with one over 128 KiB
_FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM")


class Failed(Exception):
    pass


class Killed(BaseException):
    """Not an Exception, so that the client reports the outcome as unknown."""


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def exec_(
    command: Annotated[list[str], typer.Argument(help="After `--`: a program and its arguments. No shell.")],
    title: Annotated[str | None, typer.Option(help="The card's heading.")] = None,
    message: Annotated[str, typer.Option(help="Why, for the approver.")] = "",
    message_file: Annotated[
        Path | None, typer.Option(help="A plan to show: Markdown if .md, or else as it is.")
    ] = None,
    attach: Annotated[list[str] | None, typer.Option(help="A file for approvers to open. Repeatable.")] = None,
    revisable: Annotated[bool, typer.Option("--revisable", help="Let a reviewer request changes: exit 117.")] = False,
    revises: Annotated[str | None, typer.Option(metavar="ID", help="The request that was sent back.")] = None,
    file: Annotated[list[str] | None, typer.Option(help="A further file or folder to cover. Repeatable.")] = None,
    output: Outputs = None,
    policy: Policy = None,
    on_behalf_of: OnBehalfOf = None,
    idempotency_key: Annotated[str | None, typer.Option(help="A rerun with this key finds the first request.")] = None,
    host: Annotated[str | None, typer.Option(help="What to call this machine, if reruns land on another.")] = None,
    folder: Annotated[str | None, typer.Option(help="What to call this folder, if reruns start in another.")] = None,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds until the request expires.")] = 86400,
    wait: Annotated[int | None, typer.Option(min=0, help="Seconds to wait for a decision, if fewer.")] = None,
    report_within: ReportWithin = 3600,
    patience: Patience = 30,
    url: Gateway = None,
    key: OptionalKey = None,
) -> None:
    """Ask for approval of a command, run it once if approved, and exit with its code."""
    for option, value in (("--idempotency-key", idempotency_key), ("--revises", revises), ("--folder", folder)):
        require_filled(option, value)
    if not shutil.which(command[0]):
        say(f"there is no program `{command[0]}` that can be run; for shell syntax, use `-- sh -c '...'`")
        raise typer.Exit(NOT_FOUND)
    shown: dict[str, Any] = {
        "command": command,
        "folder": folder or str(Path.cwd()),
        "host": host or socket.gethostname(),
    }
    try:
        "".join([*command, str(shown["folder"]), str(shown["host"]), idempotency_key or ""]).encode()
    except UnicodeError:
        raise typer.BadParameter("an argument or the folder's name is not UTF-8, so it cannot be shown") from None
    required = file or []
    files = Files(Path.cwd(), output or [], may_move=folder is not None)

    def digests() -> dict[str, str]:
        return files.digests(covered_files.in_command(command, Path.cwd()), required)

    covered = digests()
    _require_covered(covered, required, output or [])
    told = exec_message.compose(message, message_file)
    options = Options(
        title=title or f"Run {Path(command[0]).name} on {shown['host']}?",
        message=told.markdown,
        files=[*(attach or []), *told.files],
        on_behalf_of=on_behalf_of or [],
        timeout=timeout,
        report_within=report_within,
    )
    if policy:
        options["policy"] = policy
    client = nodgate.Client(url, key, patience=patience)
    child = Child(command, key)
    log = logging.getLogger("nodgate")
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
    say(f"asking to run {shlex.join(command)} in {shown['folder']} on {shown['host']}")
    # A rerun finds its request even if the first run changed the files.
    source = [shown, sorted(required), sorted(output or [])]
    arguments = shown | ({"files": covered} if covered else {})
    question = Question("exec", arguments, options, idempotency_key, source, revisable=revisable, revises=revises)
    approval = _CommandApproval(client, question, wait, digests)
    try:
        with approval as grant:
            approval.require_unchanged()  # again, as a claim may take as long as the client's patience
            child.run(grant)
    except (Failed, Killed) as ending:
        say(str(ending))
    except nodgate.NodgateError as error:
        say(f"not run: {error}")
        if isinstance(error, nodgate.ChangesRequested):
            say(f"make the changes, and ask again with --revises {error.approval_id}")
        raise typer.Exit(code_of(error)) from None
    raise typer.Exit(child.code)


def require_filled(option: str, value: str | None) -> None:
    if value is not None and not value.strip():
        raise typer.BadParameter("it is empty; is a variable unset?", param_hint=option)


def key_after(key: str, first: State, latest: State) -> str | None:
    """The key with which a rerun asks afresh, if this request was withdrawn and so ran nothing.

    Every later rerun follows the same trail of keys, and so does `nodgate withdraw`.
    """
    was_withdrawn = latest["status"] == "cancelled" and not latest["reason"]
    return json.dumps([key, first["id"]]) if was_withdrawn else None


def _require_covered(covered: dict[str, str], required: list[str], outputs: list[str]) -> None:
    if not all(outputs):
        raise typer.BadParameter("it is empty; is a variable unset?", param_hint="--output")
    for path in required:
        if not path or not os.path.exists(path):  # noqa: PTH110
            raise typer.BadParameter(f"there is no file `{printable(path)}`", param_hint="--file")
    for path, digest in covered.items():
        if digest.startswith(TOO_LARGE):
            raise typer.BadParameter(
                f"the folder `{printable(path)}` holds over {MOST_FILES} files or 1 GiB; "
                "name it with --file to cover it all the same, or with --output to leave it out"
            )


class _CommandApproval(Approval):
    """Holds only while the files are those on the card."""

    def __init__(
        self, client: nodgate.Client, question: Question, wait: int | None, digests: Callable[[], dict[str, str]]
    ) -> None:
        super().__init__(client, question, wait)
        self._digests = digests
        self._shown: dict[str, str] = {}

    def require_unchanged(self) -> None:
        self._require(self._digests())

    def _ask(self) -> Exchange[State]:
        key = self._question.idempotency_key
        while True:
            self._state = first = yield from self._ask_once()
            state = yield from _protocol.wait(self._client, first, deadline=0)
            next_key = key_after(key, first, state) if key and not self._question.revises else None
            if next_key is None:
                break
            self._state, self._question = None, replace(self._question, idempotency_key=next_key)
        self._shown = first["action"]["arguments"].get("files", {})
        # Files that have changed after a note are what was asked for, and the rerun should hear the note again.
        if state["status"] == "pending" and not state["changesRequested"]:
            self._require(self._question.arguments.get("files", {}))
        return state

    def _ask_once(self) -> Exchange[State]:
        try:
            return (yield from _protocol.ask(self._client, self._question))
        except nodgate.Refused as refusal:
            key = self._question.idempotency_key
            if refusal.status != 409 or key is None or self._question.revises:
                raise
            first = yield from _protocol.find(self._client, key)
            if first is None:
                raise
            raise nodgate.Refused(_unlike(first["action"]["arguments"], self._question.arguments)) from None

    def _check(self, approved: State) -> None:
        self.require_unchanged()

    def _may_come_back(self, error: BaseException) -> bool:
        return super()._may_come_back(error) and not isinstance(error, Killed)

    def _require(self, now: dict[str, str]) -> None:
        if changed := changes(self._shown, now):
            anew = "with another idempotency key" if self._question.idempotency_key else "for the files as they are"
            remedy = f"ask again {anew}, and name with --output any that is only written"
            raise nodgate.Refused(f"{changed} since the request was made; {remedy}")


def _unlike(first: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """Why a rerun is not taken for the run that first used its idempotency key."""
    moved = [name for name in ("folder", "host") if first.get(name) != now[name]]
    if first.get("command") != now["command"] or not moved:
        return "this idempotency key was used with another command, message or options; use a new key for a new request"
    places = " and ".join(f"the {name} `{first.get(name)}`" for name in moved)
    options = " and ".join(f"--{name}" for name in moved)
    return f"this idempotency key was used with {places}; if reruns move, give every run the same {options}"


class Child:
    """Takes over the signals: before the claim they end the wait, and after it they are the command's."""

    def __init__(self, command: list[str], key: str | None) -> None:
        self.code = CANNOT_START
        self._command = command
        self._key = (key or "").strip()
        self._granted = False
        self._process: subprocess.Popen[bytes] | None = None
        self._signals: list[int] = []
        for number in signal.Signals:
            if number.name in _FORWARDED and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._on_signal)

    def run(self, grant: nodgate.Grant) -> None:
        self._granted = True
        say(f"approved by {', '.join(grant.approvers) or 'policy'}")
        try:
            # Descriptors that the caller passed down, as in `<(...)`, stay open. Python's own never are.
            process = subprocess.Popen(self._command, env=self._environment(grant), close_fds=False)  # noqa: S603
        except OSError as error:
            raise Failed(f"the command could not be started: {error.strerror}") from None
        self._process, early = process, list(self._signals)
        for number in early:
            process.send_signal(number)
        status = process.wait()
        self.code = SIGNALLED - status if status < 0 else status
        # A shell whose own child was killed exits with 128 and the signal's number.
        if self.code - SIGNALLED in signal.valid_signals() or (status and self._signals):
            raise Killed(f"a signal ended the command (exit code {self.code}), so it may have done part of its work")
        if status:
            raise Failed(f"the command exited with {status}")

    def _environment(self, grant: nodgate.Grant) -> dict[str, str]:
        kept = {
            name: value for name, value in os.environ.items() if name != "NODGATE_KEY" and value.strip() != self._key
        }
        told = {"NODGATE_PROOF": grant.proof, "NODGATE_APPROVAL": grant.id}
        files = json.dumps(grant.arguments.get("files", {}))
        return kept | told | {"NODGATE_FILES": files if len(files) <= _LONGEST_VARIABLE else ""}

    def _on_signal(self, number: int, frame: object) -> None:
        if not self._granted:
            self.code = SIGNALLED + number
            raise Killed("not run: the wait was interrupted")
        self._signals.append(number)
        if self._process and not _came_from_the_keyboard(number):
            self._process.send_signal(number)


def _came_from_the_keyboard(number: int) -> bool:
    """The command then has it already, and many take a second Ctrl-C as an order to skip cleaning up."""
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return number in (signal.SIGINT, signal.SIGQUIT) and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def code_of(error: nodgate.NodgateError) -> int:
    """A rerun passes or fails as the first run did, if that is known."""
    if isinstance(error, nodgate.AlreadyClaimed) and error.outcome in ("succeeded", "failed"):
        return int(error.outcome == "failed")
    return EXIT_CODES[type(error)]


def say(text: str) -> None:
    print(f"nodgate: {printable(text)}", file=sys.stderr, flush=True)
