"""Where a request stands for the person who has its page open. Every banner and button there follows from this."""

from functools import cached_property

from nodgate_bot.console.visit import Visit
from nodgate_engine.records import RequestView, Vote
from nodgate_engine.values import fingerprint

_TONES = {
    "pending": "busy",
    "unclaimed": "busy",
    "running": "busy",
    "retrying": "busy",
    "waiting": "busy",
    "succeeded": "good",
    "nothing-sent": "good",
    "rejected": "bad",
    "failed": "bad",
    "unknown": "warn",
    "held": "warn",
    "paused": "warn",
    "compensated": "warn",
    "stopped": "warn",
    "superseded": "warn",
}
_MAY_STILL_CHANGE = ("pending", "unclaimed", "running", "retrying", "paused", "waiting", "unknown", "held")


class RequestStatus:
    def __init__(self, visit: Visit, view: RequestView) -> None:
        self._visit = visit
        self._view = view
        card = view.card
        self.is_overdue = card.state == "pending" and view.denial == "closed"
        """Its time is up, and the job that says so has not run yet."""
        self.is_open = card.state == "pending" and not self.is_overdue
        self._result = card.progress.result if card.progress else card.state

    @property
    def tone(self) -> str:
        return "quiet" if self.is_overdue else _TONES.get(self._result, "quiet")

    @property
    def may_approve(self) -> bool:
        return self._view.denial is None

    @property
    def may_answer(self) -> bool:
        return self.may_approve or self._view.may_reject

    @property
    def may_request_changes(self) -> bool:
        card = self._view.card
        return self.may_answer and card.question.revisable and card.changes_requested is None

    @cached_property
    def own_vote(self) -> Vote | None:
        person = self._visit.me.person.key
        return next((vote for vote in self._view.request.ballot.votes if vote.who == person), None)

    @property
    def may_change(self) -> bool:
        awaits_new_version = self._result == "superseded" and self._view.later is None
        return self._result in _MAY_STILL_CHANGE or awaits_new_version

    @cached_property
    def stamp(self) -> str:
        """Changes whenever the page would. While the request is open, that is at least once a minute."""
        view = self._view
        minutes_left = (view.card.expires_at - self._visit.now) // 60 if self.is_open else None
        reader = [self._visit.csrf, view.denial, view.may_reject, view.delegated_by]
        return fingerprint([view.card.model_dump(mode="json"), view.later and view.later.id, reader, minutes_left])[:16]
