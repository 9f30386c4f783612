"""`nodgate doctor --send`: one request with no action behind it, asked and decided like any other."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from nodgate_bot.doctor.checks import Doctors
from nodgate_bot.doctor.findings import Finding, fault, from_message, ok, warning
from nodgate_bot.words import Words
from nodgate_engine.engine import Engine
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, platform_of
from nodgate_engine.records import EngineConfig, TrialProgress, Vote

_DOCTOR = Actor(principal="doctor", via="cli", credential="access to the configuration")
_QUESTION = message("## Test card from nodgate doctor\nTap either button. Nothing runs, whichever you choose.")
_NO_TAP = (
    "tap the card as an approver, or give a longer --wait; if you did tap, check the callback address in the"
    " platform's settings, and that no other program is connected as this app or robot"
)
_POLL = 0.1
_LONGEST_REDRAW = 5.0


@dataclass(frozen=True)
class Trial:
    policy: str | None
    wait: float
    say: Callable[[str], None]
    """Tells the user that doctor is waiting."""


async def send_card(engine: Engine, doctors: Doctors, trial: Trial, language: str) -> list[Finding]:
    """This only uses the database. A gateway's worker posts the card, and a gateway hears the tap."""
    config = engine.config
    if trial.policy and trial.policy not in config.rules.policies:
        choices = ", ".join(config.rules.policies)
        return [fault("send", f"there is no policy `{trial.policy}`", f"choose from {choices}")]
    principal = engine.principal(_DOCTOR)
    question = Words(language, None).translate(_QUESTION)
    run = await engine.admin.start_trial(principal, trial.policy, question, trial.wait)
    if run.problem:
        await engine.admin.end_trial(principal, run)
        return [from_message("send", run.problem, "correct `routing`, or name another --policy")]
    try:
        seen = await engine.admin.trial_progress(principal, run)
        link = f"{config.rules.console_url}/requests/{seen.request.id}"
        trial.say(f"Waiting {trial.wait:.0f} s for an approver of `{seen.request.policy}` to answer the card: {link}")
        deadline = engine.clock() + trial.wait
        out_of_time = False
        while not (_is_over(seen) or out_of_time):
            await asyncio.sleep(_POLL)
            out_of_time = engine.clock() >= deadline  # before the look, so that the last one misses nothing
            seen = await engine.admin.trial_progress(principal, run)
        return list(_outcome(seen, config, doctors))
    finally:
        await engine.admin.end_trial(principal, run)
        if engine.worker.alive:  # a temporary gateway, which must leave no card with live buttons when it stops
            for _ in range(int(_LONGEST_REDRAW / _POLL)):
                if not (await engine.admin.trial_progress(principal, run)).cards_due:
                    break
                await asyncio.sleep(_POLL)


def _is_over(seen: TrialProgress) -> bool:
    undeliverable = bool(seen.deliveries) and all(delivery.state == "failed" for delivery in seen.deliveries)
    return seen.request.state != "pending" or bool(seen.request.ballot.votes) or undeliverable


def _outcome(seen: TrialProgress, config: EngineConfig, doctors: Doctors) -> Iterator[Finding]:
    for delivery in seen.deliveries:
        if delivery.problem:
            yield _undelivered(delivery.address, delivery.problem, doctors)
        elif delivery.state == "posted":
            yield ok("send", f"a card reached {delivery.address}")
    ballot = seen.request.ballot
    refusals = [finding for entry in seen.refusals if (finding := _refusal(entry, doctors))]
    if ballot.votes:
        yield from _counted(ballot.votes[0], seen.request.policy, config)
    elif ballot.problem:
        yield from_message("send", ballot.problem, "name another --policy")
    elif refusals:
        yield from dict.fromkeys(refusals)
    elif seen.deliveries and all(delivery.state == "queued" and not delivery.problem for delivery in seen.deliveries):
        yield fault("send", "no gateway posted the card", "check that the running gateway uses this `database`")
    elif not seen.deliveries:
        yield fault("send", "no answer arrived in time", "answer it in the console")
    elif any(delivery.state == "posted" for delivery in seen.deliveries):
        hints = [doctor.no_tap_hint for doctor in doctors.values() if doctor.no_tap_hint]
        yield fault("send", "no answer arrived in time", "; ".join([_NO_TAP, *hints]))


def _undelivered(place: str, problem: str, doctors: Doctors) -> Finding:
    if doctor := doctors.get(platform_of(place)):
        return doctor.undelivered(place, problem)
    return from_message("send", f"no card reached {place}: {problem}", "check its entry in the configuration")


def _counted(vote: Vote, policy: str, config: EngineConfig) -> Iterator[Finding]:
    via = vote.actor.via
    if vote.actor.kind == "policy":
        yield fault("send", f"the policy `{policy}` approved it without asking anyone", "name a manual --policy")
        return
    yield ok("send", f"{config.rules.name_of(vote.actor.principal)}'s answer arrived through {via} and was counted")
    for platform in config.rules.platforms:
        if platform != via and config.rules.chat_decides(policy):
            yield warning("send", f"no tap in {platform} was tested", f"send another card, and tap it in {platform}")


def _refusal(entry: dict[str, Any], doctors: Doctors) -> Finding | None:
    """From the audit entry of a refused tap or callback."""
    if actor := entry.get("actor"):
        fix = "tap as one of the policy's approvers, or add that account to an approver under `people`"
        return fault("send", f"a tap by {actor['principal']} arrived and was refused ({entry['reason']})", fix)
    source = entry["source"]
    if source not in doctors:
        return None
    otherwise = doctors[source].callback_fix or f"check that the `{source}` section describes one app"
    return from_message("send", f"a callback as {source} arrived and was refused: {entry['reason']}", otherwise)
