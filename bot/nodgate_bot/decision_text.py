"""A decision in words, for the auditor's page, its CSV and the command that checks evidence."""

from collections.abc import Iterable
from datetime import datetime

from nodgate_bot.platforms import titles
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.words import Words
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.records import CastVote, DecisionRecord, Party, Write

_TONES = {"approved": "good", "automatic": "good", "rejected": "bad", "lapsed": "warn"}


class DecisionText:
    def __init__(self, decision: DecisionRecord, say: Words) -> None:
        self.decision = decision
        self._say = say

    @property
    def title(self) -> str:
        decision = self.decision
        return titles.of_action(decision.title, decision.workflow if decision.is_direct else None, self._say)

    @property
    def outcome(self) -> str:
        answered = self.decision.outcome == "approved" and not self.decision.is_approval
        return self._say("decisions.outcome.answered" if answered else f"decisions.outcome.{self.decision.outcome}")

    @property
    def tone(self) -> str:
        return _TONES.get(self.decision.outcome, "quiet")

    @property
    def result(self) -> str:
        """What came of an approval."""
        say = self._say.for_calls() if self.decision.is_direct else self._say
        return say(f"result.{self.decision.result}") if self.decision.result else ""

    def votes_that(self, *answers: str) -> list[CastVote]:
        return [vote for vote in self.decision.votes if vote.answer in answers]

    def vote(self, vote: CastVote) -> str:
        """Such as `Ann (for Bob) approved`."""
        by = one_line(vote.by.name)
        if vote.on_behalf_of:
            by = self._say("vote.for", by=by, grantor=one_line(vote.on_behalf_of.name))
        yes = "vote.yes" if self.decision.is_approval else "vote.answered"
        others = {"rejected": "vote.no", "automatic": "vote.automatic", "changes-requested": "vote.changes"}
        return self._say(others.get(vote.answer, yes), by=by)

    def whole_vote(self, vote: CastVote) -> str:
        """With its time, its way and its note, on one line."""
        line = self._say(
            "decisions.vote",
            vote=self.vote(vote),
            time=self.time(vote.at),
            via=self.via(vote),
            account=one_line(vote.account),
        )
        return self._say("vote.note", vote=line, note=one_line(vote.note)) if vote.note else line

    def via(self, vote: CastVote) -> str:
        if vote.system:
            return one_line(vote.system)
        if vote.via in PLATFORMS:
            return self._say.translate(PLATFORMS[vote.via].label)
        key = f"decisions.via.{vote.via}"
        return self._say(key) if key in self._say else vote.via

    def write(self, write: Write) -> str:
        """Where it went and how that ended, without its body."""
        states = ("succeeded", "failed", "unknown", "skipped")
        state = write.state if write.state in states else "under-way"
        if write.state in ("withheld", "cancelled") or (state == "failed" and not write.was_sent):
            state = "not-sent"
        call = one_line(write.where if write.method == BY_CALLER else f"{write.method} {write.where}")
        key = "decisions.compensation" if write.is_compensation else "decisions.write"
        return self._say(key, step=one_line(write.step), call=call, state=self._say(f"decisions.write.{state}"))

    def time(self, iso_time: str) -> str:
        return self._say.time(datetime.fromisoformat(iso_time).timestamp(), seconds=True)


def names(parties: Iterable[Party | None]) -> str:
    return "; ".join(one_line(each.name) for each in parties if each)
