"""The demo on the user's own people, policies and workflows, in the sandbox."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from nodgate_bot import logs
from nodgate_bot.cli.offline import local_admin
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.sandbox import replies
from nodgate_bot.sandbox.demo.calls import calls_of
from nodgate_bot.sandbox.demo.stage import Stage
from nodgate_bot.sandbox.demo.translation import LANGUAGES, Translation
from nodgate_bot.sandbox.gateway import Sandbox, load_for_sandbox, sandboxed
from nodgate_bot.sandbox.replies import RECEIVER, Received, ScriptedReply
from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.window import Posted, Viewer, Window
from nodgate_engine.access import Principal
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.people import Address
from nodgate_engine.values import parse_json

_MOST_SHOWN_CALLS = 200
_LONGEST_SHOWN_BODY = 10_000
_LONGEST_SKIP = 31 * 86400


class SkippingClock:
    """Runs as the real one does, but can jump ahead to a reminder or a deadline."""

    def __init__(self) -> None:
        self.ahead = 0.0

    def __call__(self) -> float:
        return time.time() + self.ahead


class _Reply(Posted):
    """One row of the page's list of replies."""

    connector: str
    call: str
    status: int = 200
    body: str = ""
    """JSON, as it was typed. Left empty, success is the stand-in's usual answer, which a chat platform's API words."""
    fault: Literal["lose-reply", "drop", "down"] | None = None
    once: bool = False
    """After the first time, the call gets 200 and the body."""

    def scripted(self) -> list[ScriptedReply]:
        name = f"the reply to `{self.connector} {self.call}`"
        typed = self.body.removeprefix("\ufeff").strip()
        try:
            body = parse_json(typed) if typed else {}
        except ValueError:
            raise Invalid(f'{name} is not JSON; write it like {{"id": 1}}, or put plain text in quotes') from None
        try:
            usual = ScriptedReply(connector=self.connector.strip(), call=self.call.strip() or None, body=body)
            first = ScriptedReply.model_validate(dict(usual) | {"status": self.status, "fault": self.fault})
        except ValidationError:
            advice = "a connector, a call such as `GET /orders/*`, and a status from 200 to 599"
            raise Invalid(f"{name} needs {advice}") from None
        script = [first.model_copy(update={"times": 1}), usual] if self.once else [first]
        return [each for each in script if typed or each != usual]


class _Replies(Posted):
    replies: list[_Reply] = Field([], max_length=500)


class _Members(Posted):
    members: dict[str, list[str]] = {}
    """Who is in each group."""


class _Options(_Replies, _Members):
    caller: str | None = None
    requester: str | None = None


class _Skip(Posted):
    seconds: float = Field(gt=0, le=_LONGEST_SKIP)


class OwnStage(Stage):
    def __init__(self, box: Sandbox, clock: SkippingClock, file: Path) -> None:
        windows = [each.window(each.server, each.webhooks) for each in box.platforms.values()]
        super().__init__(box.engine, box.password, windows, LANGUAGES)
        self.box = box
        self._clock = clock
        self._file = file
        self._earlier_calls = 0
        self._members = {group: list(accounts) for group, accounts in box.made_up_groups.items()}
        self._viewers = {each.id: each for each in self._everyone()}

    def viewers(self, say: Translation) -> dict[str, Viewer]:
        return self._viewers

    def panes(self) -> list[Window]:
        return [self.windows[name] for name in self.box.config.platforms]

    def setup(self) -> Json:
        config = self.box.config
        return {
            "stage": "own",
            "file": self._file.name,
            "callers": [name for name, key in config.api_keys.items() if "run" in key.scopes],
            "connectors": [*config.connectors, *(RECEIVER + name for name in config.receivers)],
            "groups": [self._group(group, members) for group, members in self._members.items()],
        }

    def describe(self, workflow: str) -> Json:
        config = self.box.config
        # A chat webhook is left to its platform's simulator, which also shows the post.
        calls = [
            call._asdict() | {"body": json.dumps(call.body, ensure_ascii=False) if call.body or call.is_read else ""}
            for call in calls_of(workflow, self.engine.config.workflows)
            if not replies.problem_with(call.connector, config) and not self._is_chat(call.connector)
        ]
        key = self.caller(workflow, None).key
        return {"calls": calls, "caller": key.name if key else ""}

    def caller(self, workflow: str, name: str | None) -> Principal:
        return self.box.caller(name or None, workflow)

    async def start_as_set(self, workflow: str, inputs: Json, options: Json) -> str:
        chosen = _Options.model_validate(options)
        caller = self.caller(workflow, chosen.caller)
        self._script(chosen.replies)
        await self._set_members(chosen.members)
        earlier_calls = len(self.box.stand_in.received)
        run = await self.begin(caller, workflow, inputs, [chosen.requester] if chosen.requester else [])
        self._earlier_calls = earlier_calls
        return run

    async def adjust(self, what: str, posted: bytes) -> None:
        if what == "replies":
            self._script(_Replies.model_validate_json(posted).replies)
        elif what == "members":
            await self._set_members(_Members.model_validate_json(posted).members)
        elif what == "skip":
            self._skip(_Skip.model_validate_json(posted).seconds)
        else:
            await super().adjust(what, posted)

    async def is_unlinked(self, viewer: Viewer) -> bool:
        run = await self._followed_run()
        with suppress(Unavailable):  # a group on a platform that is not configured
            return run is not None and await self.engine.sandbox.is_unlinked(local_admin(), run, viewer.id)
        return False

    def ledger(self) -> Json:
        received = self.box.stand_in.received
        first = max(self._earlier_calls, len(received) - _MOST_SHOWN_CALLS)
        lines = [{"id": index, **self._line(each)} for index, each in enumerate(received[first:], first)]
        return {"title": "What your systems got", "lines": lines}

    def _line(self, received: Received) -> Json:
        body = received.body
        text = body if isinstance(body, str) else json.dumps(body, indent=2, ensure_ascii=False)
        return {
            "connector": received.connector,
            "call": received.readable_call,
            "body": "" if body is None else _cut(text),
            "status": received.status,
            "fault": received.fault,
            "unanswered": received.is_read and not received.scripted,
        }

    def _script(self, rows: Sequence[_Reply]) -> None:
        # The first that fits is used, so `/orders/*/items` must come before `/orders/*`.
        exact_first = sorted(rows, key=lambda row: ("*" in row.call or not row.call, -len(row.call)))
        script = [reply for row in exact_first for reply in row.scripted()]
        replies.check(script, self.box.config)
        self.box.stand_in.clear()
        self.box.stand_in.script(script)

    async def _set_members(self, groups: dict[str, list[str]]) -> None:
        changed = {group: members for group, members in groups.items() if members != self._members.get(group)}
        for group, members in changed.items():
            self.box.set_members(group, members)
            self._members[group] = members
        if changed:
            await self.engine.sandbox.forget_groups(local_admin())

    def _skip(self, seconds: float) -> None:
        self._clock.ahead += seconds
        self.engine.worker.wake()

    def _is_chat(self, connector: str) -> bool:
        return any(connector in window.webhooks for window in self.windows.values())

    def _group(self, group: str, members: Sequence[str]) -> Json:
        platform = Address.of(group).platform
        candidates = [each.id for each in self._viewers.values() if platform in each.accounts]
        return {"id": group, "candidates": candidates, "members": members}

    def _everyone(self) -> Iterator[Viewer]:
        """The listed people, and then the accounts that only a policy or a group names."""
        config = self.box.config
        duties = self._duties()
        for key, person in config.people.items():
            accounts = {name: person.ids_on(name)[0] for name in config.platforms if person.ids_on(name)}
            yield Viewer(key, person.name or key, ", ".join(duties[key] or person.roles), accounts)
        for platform in config.platforms:
            for account, name in self.windows[platform].accounts().items():
                address = str(Address(platform, "", account))
                if config.rules.identify(address).key not in config.people:
                    groups = [group for group, members in self._members.items() if address in members]
                    duty = ", ".join(groups) or PLATFORMS[platform].label
                    yield Viewer(address, name, duty, {platform: account}, is_listed=False)

    def _duties(self) -> dict[str, dict[str, None]]:
        """The stages, or else the policies, in which each person approves."""
        rules = self.box.config.rules
        duties: dict[str, dict[str, None]] = defaultdict(dict)
        for name, policy in rules.policies.items():
            for stage in policy.all_stages:
                for entry in stage.approvers:
                    for person in rules.people_named_by(entry, policy.team):
                        duties[person.key][stage.name or name] = None
        return duties


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_SHOWN_BODY else f"{text[:_LONGEST_SHOWN_BODY]}…"


@asynccontextmanager
async def staged_from(file: Path) -> AsyncIterator[OwnStage]:
    """Raises BadFile for a fault in the configuration. One in a workflow is shown on the page."""
    config = load_for_sandbox(file)
    logs.configure(Redactor(config), logging.ERROR)
    clock = SkippingClock()
    async with sandboxed(config, clock) as box:
        if not box.engine.config.workflows:
            raise Invalid(f"there is no workflow in {config.workflows}; put one there, or correct `workflows`")
        yield OwnStage(box, clock, file)
