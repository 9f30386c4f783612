"""Why a call or a run went wrong, in the reader's language and for someone who is no engineer."""

import re
from typing import Any, NamedTuple

from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.words import Words
from nodgate_engine.records import Operation

_BY_STATUS = {401: "denied", 403: "denied", 404: "not-found", 409: "conflict", 410: "not-found", 429: "busy"}
# Where other systems put their reason, the most readable first.
_REASON_NAMES = (
    "message",
    "error_description",
    "errmsg",
    "msg",
    "detail",
    "error",
    "errors",
    "reason",
    "title",
    "code",
)
_LONGEST_REASON = 300
_ANSWER = re.compile(r"\[([45][0-9]{2})\] [^(;]*(?:; )?(.*)", re.DOTALL)
_UNREACHED = ("could not connect", "the proxy would not connect")
_UNANSWERED = re.compile(r"\S+ did not answer in |the connection to \S+ broke")


class Failure(NamedTuple):
    sentence: str
    said: str = ""
    """The other system's own words, or the workflow's. They are not translated."""


def system_of(operation: Operation, say: Words) -> str:
    """What people call the other end: its connector's name, or else its host."""
    return operation.system or say("why.other-system")


def in_chat(problem: str, answered_by: str, say: Words) -> str:
    """A card's or an alert's problem. Another system's answer is put as in `of_call`, without that system's words."""
    answer = _ANSWER.fullmatch(problem) if answered_by else None
    if answer is None:
        return say.translate_stored(problem)
    status = int(answer[1])
    sentence = say(f"why.{_kind_of_reply(status, in_doubt=False)}", system=answered_by, status=status)
    remark = answer[2]  # such as which part it was, or how long it was tried
    return f"{sentence} {remark[0].upper()}{remark[1:]}" if remark else sentence


def of_call(operation: Operation, say: Words) -> Failure:
    """What went wrong with its latest try."""
    heard = operation.evidence
    error = operation.outcome.error or {}
    system = system_of(operation, say)
    if heard.disputed or operation.tries.doubted_by_restore:
        return Failure(say("why.disputed" if heard.disputed else "why.restored", system=system))
    if heard.report and heard.report.outcome == "failed" and not operation.tries.in_doubt:
        return Failure(say("why.reported"), one_line(heard.report.reason, _LONGEST_REASON))
    if operation.receipt and operation.tries.in_doubt and not operation.plan.child:
        return Failure(say("why.unclaimed" if operation.plan.by_caller else "why.unconfirmed", system=system))
    if heard.lookup and not operation.tries.in_doubt:
        return Failure(say("why.looked-up", system=system), _reason_in(heard.lookup.get("data")))
    if error.get("type", "ConnectorExecutionError") not in ("ConnectorExecutionError", "TimeoutError"):
        return of_error(error, say)
    if heard.reply and heard.reply.get("status"):
        status = heard.reply["status"]
        kind = _kind_of_reply(status, in_doubt=operation.tries.in_doubt)
        said = _reason_in(heard.reply.get("data")) or (heard.problem if status < 400 else "")
        return Failure(say(f"why.{kind}", system=system, status=status), said)
    if heard.problem.startswith(_UNREACHED):
        return Failure(say("why.unreached", system=system))
    if _UNANSWERED.match(heard.problem):
        return Failure(say("why.unanswered", system=system))
    return of_error(error, say)


def of_error(error: dict[str, Any], say: Words) -> Failure:
    """For a step's error or a run's, by its type."""
    key = f"why.{error.get('type')}"
    return Failure(say(key if key in say else "why.other"), say.translate_stored(str(error.get("message", ""))).plain)


def _kind_of_reply(status: int, *, in_doubt: bool) -> str:
    if status >= 500:
        return "broken"
    if status < 400 and in_doubt:
        return "unclear"
    return _BY_STATUS.get(status, "refused")


def _reason_in(data: Any) -> str:
    if isinstance(data, list):
        return _reason_in(data[0]) if data else ""
    if isinstance(data, dict):
        return next(filter(None, (_reason_in(data.get(name)) for name in _REASON_NAMES)), "")
    is_text = isinstance(data, str) and not data.lstrip().startswith("<")  # a proxy's error page says nothing
    return one_line(data[: 4 * _LONGEST_REASON], _LONGEST_REASON) if is_text else ""
