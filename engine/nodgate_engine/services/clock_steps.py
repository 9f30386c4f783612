"""When a clock that was fast is set back, the waits that it stored would last until it had caught up again."""

from contextlib import suppress
from datetime import datetime

from sqlalchemy import select

from nodgate_engine.approvals.deliveries import CARD_JOB
from nodgate_engine.events import EVENT_JOB
from nodgate_engine.floods import records as floods
from nodgate_engine.floods.jobs import CHANGE_JOB
from nodgate_engine.jobs import lines, queue, rate_limits
from nodgate_engine.operations.cases import ALERT_JOB
from nodgate_engine.operations.records import SEND_JOB
from nodgate_engine.retention import RETENTION_JOB
from nodgate_engine.runs.records import ADMIT_JOB, CANCEL_JOB
from nodgate_engine.runs.withdrawals import WITHDRAW_JOB
from nodgate_engine.search.entries import CATCH_UP_JOB
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit
from nodgate_engine.values import parse_json

# These wait for a while, not for a date, and it is safe to run them early.
# A lookup is not among them: made early, it could take a write that is still on its way for absent.
_WAITING_A_WHILE = (
    ADMIT_JOB,
    ALERT_JOB,
    CANCEL_JOB,
    CARD_JOB,
    CATCH_UP_JOB,
    CHANGE_JOB,
    EVENT_JOB,
    floods.FLOOD_JOB,
    lines.LINE_JOB,
    RETENTION_JOB,
    SEND_JOB,
    WITHDRAW_JOB,
)
_LAST_ENTRIES = select(audit.c.body).order_by(audit.c.seq.desc()).limit(20)


def set_back(tx: Tx, seconds: float) -> None:
    rate_limits.set_back(tx)
    floods.set_back(tx)
    lines.set_back(tx, seconds)
    queue.set_back(tx, _WAITING_A_WHILE, seconds)


def last_recorded(tx: Tx) -> float:
    """What the clock showed before this process began, since it may have been set back in between."""
    latest = 0.0
    for row in tx.rows(_LAST_ENTRIES):
        with suppress(ValueError, LookupError, TypeError):  # a damaged entry is for `audit verify` to report
            latest = max(latest, datetime.fromisoformat(parse_json(row["body"])["at"]).timestamp())
    return latest
