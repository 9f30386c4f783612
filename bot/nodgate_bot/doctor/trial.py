"""`--send`: one request with no action behind it, asked and decided like any other."""

import asyncio
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import func, select

from nodgate_bot.doctor.findings import Finding, fault, from_message, ok, warning
from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.requests import Actor, Request, Vote
from nodgate_engine.engine import Engine
from nodgate_engine.runs import records, starting
from nodgate_engine.runs.advancing import cancel
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit, work
from nodgate_engine.values import sha256
from nodgate_engine.workflow.catalog import Workflow, stored_definition

_WORKFLOW = "nodgate-doctor"
_DOCTOR = Actor(principal="doctor", via="cli", credential="access to the configuration")
_MESSAGE = {
    "en": "## Test card from nodgate doctor\nTap either button. Nothing runs, whichever you choose.",
    "zh": "## nodgate doctor 测试卡片\n请点击任意按钮。无论选择哪一个，都不会执行任何操作。",
}
_NO_TAP = (
    "tap the card as an approver, or give a longer --wait; if you did tap, check the callback address in the"
    " platform's settings (for Slack callbacks, Socket Mode must be off), and that no other program is connected as"
    " this app or robot; WeCom's robot gives buttons only to someone who has sent it a message"
)
_RECIPIENT = "check that the app may reach them; in WeCom, by its visible range and the member's API licence"
_POLL = 0.1
_LONGEST_TIDYING = 5.0


@dataclass(frozen=True)
class Trial:
    policy: str | None
    wait: float
    say: Callable[[str], None]


@dataclass(frozen=True)
class _Sighting:
    request: Request
    copies: list[Delivery]
    refusals: list[dict[str, Any]]
    cards_due: bool


async def send_card(engine: Engine, trial: Trial, language: str) -> list[Finding]:
    """Only writes and reads. A gateway's worker posts the card, and a gateway hears the tap."""
    store, setup = engine.store, engine.setup
    policy = trial.policy or await store.read(lambda tx: _likeliest_policy(tx, setup))
    if policy not in setup.rules.policies:
        return [fault("send", f"there is no policy `{policy}`", f"choose from {', '.join(setup.rules.policies)}")]
    workflow = _workflow(policy, trial.wait, language)
    since, run_id = await store.write(lambda tx: _start(tx, setup, workflow))

    def look(tx: Tx) -> _Sighting | None:
        return _look(tx, run_id, since)

    try:
        if not (seen := await store.read(look)):
            error = await store.write(lambda tx: records.lock(tx, run_id).error) or {}
            return [from_message("send", str(error.get("message")), "correct `routing`, or name another --policy")]
        link = f"{setup.rules.console_url}/requests/{seen.request.id}"
        trial.say(f"Waiting {trial.wait:.0f} s for an approver of `{seen.request.policy}` to answer the card: {link}")
        deadline, out_of_time = store.clock() + trial.wait, False
        while not (_is_over(seen) or out_of_time):
            await asyncio.sleep(_POLL)
            out_of_time = store.clock() >= deadline  # before the look, so that the last one misses nothing
            seen = await store.read(look) or seen
        return list(_judge(seen, setup))
    finally:
        await store.write(lambda tx: _withdraw(tx, setup, run_id))
        # So that no card is left with live buttons when a temporary gateway stops.
        for _ in range(int(_LONGEST_TIDYING / _POLL) if engine.worker.alive else 0):
            if not (last := await store.read(look)) or not last.cards_due:
                break
            await asyncio.sleep(_POLL)


def _likeliest_policy(tx: Tx, setup: Setup) -> str:
    rules = setup.rules

    def drawbacks(name: str) -> tuple[bool, ...]:
        automatic = mode_of(tx, name, rules.policies[name]) != "manual"
        return automatic, not rules.chat_decides(name), name != "default"

    return min(rules.policies, key=drawbacks)


def _workflow(policy: str, wait: float, language: str) -> Workflow:
    # It expires by itself, should doctor be killed.
    gate = {"name": "tap", "type": "waitForApproval", "timeout": f"{int(wait) + 60}s"}
    steps = [gate | {"with": {"message": _MESSAGE[language], "policy": policy}}]
    source = json.dumps({"name": "Doctor", "triggers": [{"type": "manual"}], "steps": steps}, ensure_ascii=False)
    return Workflow(_WORKFLOW, source, sha256(source), stored_definition(source))


def _start(tx: Tx, setup: Setup, workflow: Workflow) -> tuple[int, str]:
    since = tx.execute(select(func.max(audit.c.seq))).scalar() or 0
    records.keep_sources(tx, [workflow])  # from which a gateway that has no such file carries the run on
    order = starting.Order(workflow.id, {}, "cli:doctor")
    return since, starting.start(tx, replace(setup, workflows={workflow.id: workflow}), order)


def _withdraw(tx: Tx, setup: Setup, run_id: str) -> None:
    run = records.lock(tx, run_id)
    if run.finished_at is None:
        cancel(tx, setup, run, _DOCTOR)


def _look(tx: Tx, run_id: str, since: int) -> _Sighting | None:
    if not (asked := requests.of_run(tx, run_id)):
        return None
    # A caller that fails authentication cannot be tied to a run.
    ours = (audit.c.kind == "caller.refused") | ((audit.c.kind == "decision.refused") & (audit.c.run_id == run_id))
    refusals = [json.loads(row["body"]) for row in tx.rows(select(audit.c.body).where(audit.c.seq > since, ours))]
    copies = deliveries.of_request(tx, asked[-1].id)
    troubled = any(copy.problem for copy in copies) and not any(copy.state == "posted" for copy in copies)
    due = tx.rows(select(work.c.subject).where(work.c.subject.in_([copy.id for copy in copies])))
    return _Sighting(asked[-1], copies, refusals, bool(due) and not troubled)


def _is_over(seen: _Sighting) -> bool:
    undeliverable = bool(seen.copies) and all(copy.state == "failed" for copy in seen.copies)
    return seen.request.state != "pending" or bool(seen.request.ballot.votes) or undeliverable


def _judge(seen: _Sighting, setup: Setup) -> Iterator[Finding]:
    for copy in seen.copies:
        if copy.problem:
            found = from_message("send", f"no card reached {copy.address}: {copy.problem}", _RECIPIENT)
            # WeCom gives one code for a hidden member and for one with no licence.
            yield replace(found, fix=_RECIPIENT) if "errcode 81013" in copy.problem else found
        elif copy.state == "posted":
            yield ok("send", f"a card reached {copy.address}")
    ballot = seen.request.ballot
    if ballot.votes:
        yield from _judge_vote(ballot.votes[0], seen.request.policy, setup)
    elif ballot.problem:
        yield from_message("send", ballot.problem, "name another --policy")
    elif refusals := list(dict.fromkeys(filter(None, map(_judge_refusal, seen.refusals)))):
        yield from refusals
    elif seen.copies and all(copy.state == "queued" and not copy.problem for copy in seen.copies):
        yield fault("send", "no gateway posted the card", "check that the running gateway uses this `database`")
    elif not seen.copies or any(copy.state == "posted" for copy in seen.copies):
        yield fault("send", "no answer arrived in time", _NO_TAP if seen.copies else "answer it in the console")


def _judge_vote(vote: Vote, policy: str, setup: Setup) -> Iterator[Finding]:
    via = vote.actor.via
    if via == "policy":
        yield fault("send", f"the policy `{policy}` approved it without asking anyone", "name a manual --policy")
        return
    yield ok("send", f"{vote.name}'s answer arrived through {via} and was counted")
    for platform in setup.rules.platforms:
        if platform != via and setup.rules.chat_decides(policy):
            yield warning("send", f"no tap in {platform} was tested", f"send another card, and tap it in {platform}")


def _judge_refusal(entry: dict[str, Any]) -> Finding | None:
    if actor := entry.get("actor"):
        fix = "tap as one of the policy's approvers, or add that account to an approver under `people`"
        return fault("send", f"a tap by {actor['principal']} arrived and was refused ({entry['reason']})", fix)
    if (source := entry["source"]) not in ("slack", "wecom"):
        return None
    otherwise = f"check that the `{source}` section describes one app" + (", `slack.app_id` too" * (source == "slack"))
    return from_message("send", f"a callback as {source} arrived and was refused: {entry['reason']}", otherwise)
