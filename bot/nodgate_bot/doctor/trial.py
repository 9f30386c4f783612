"""`--send`: one request with no action behind it, asked and decided like any other."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from nodgate_bot.doctor.findings import Finding, fault, from_message, ok, warning
from nodgate_engine.approvals.requests import Vote
from nodgate_engine.engine import Engine
from nodgate_engine.people import Actor
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.trial import TrialProgress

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


async def send_card(engine: Engine, trial: Trial, language: str) -> list[Finding]:
    """Only writes and reads. A gateway's worker posts the card, and a gateway hears the tap."""
    setup = engine.setup
    if trial.policy and trial.policy not in setup.rules.policies:
        choices = ", ".join(setup.rules.policies)
        return [fault("send", f"there is no policy `{trial.policy}`", f"choose from {choices}")]
    doctor = engine.principal(_DOCTOR)
    run = await engine.admin.start_trial(doctor, trial.policy, _MESSAGE[language], trial.wait)
    if run.problem:
        await engine.admin.end_trial(doctor, run)
        return [from_message("send", run.problem, "correct `routing`, or name another --policy")]
    try:
        seen = await engine.admin.trial_progress(doctor, run)
        link = f"{setup.rules.console_url}/requests/{seen.request.id}"
        trial.say(f"Waiting {trial.wait:.0f} s for an approver of `{seen.request.policy}` to answer the card: {link}")
        deadline = engine.clock() + trial.wait
        out_of_time = False
        while not (_is_over(seen) or out_of_time):
            await asyncio.sleep(_POLL)
            out_of_time = engine.clock() >= deadline  # before the look, so that the last one misses nothing
            seen = await engine.admin.trial_progress(doctor, run)
        return list(_judge(seen, setup))
    finally:
        await engine.admin.end_trial(doctor, run)
        # So that no card is left with live buttons when a temporary gateway stops.
        for _ in range(int(_LONGEST_TIDYING / _POLL) if engine.worker.alive else 0):
            if not (await engine.admin.trial_progress(doctor, run)).cards_due:
                break
            await asyncio.sleep(_POLL)


def _is_over(seen: TrialProgress) -> bool:
    undeliverable = bool(seen.deliveries) and all(copy.state == "failed" for copy in seen.deliveries)
    return seen.request.state != "pending" or bool(seen.request.ballot.votes) or undeliverable


def _judge(seen: TrialProgress, setup: EngineConfig) -> Iterator[Finding]:
    for copy in seen.deliveries:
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
    elif seen.deliveries and all(copy.state == "queued" and not copy.problem for copy in seen.deliveries):
        yield fault("send", "no gateway posted the card", "check that the running gateway uses this `database`")
    elif not seen.deliveries or any(copy.state == "posted" for copy in seen.deliveries):
        yield fault("send", "no answer arrived in time", _NO_TAP if seen.deliveries else "answer it in the console")


def _judge_vote(vote: Vote, policy: str, setup: EngineConfig) -> Iterator[Finding]:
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
