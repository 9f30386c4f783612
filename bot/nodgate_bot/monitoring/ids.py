"""Finds the run and request that a job or a call is about. Only what has the shape of our own ids is taken."""

import re
from typing import Any

from nodgate_engine.approvals.deliveries import CARD_JOB
from nodgate_engine.store.queue import Job

# The id of an operation or a case holds its run's, and that of a card its request's.
_ID = re.compile(r'(?:\[")?(run|op|case|req)_([0-9a-f]{29})')


def named_by(subject: str) -> dict[str, str]:
    if not (found := _ID.match(subject)):
        return {}
    return {"request": f"req_{found[2]}"} if found[1] == "req" else {"run": f"run_{found[2]}"}


def of_job(job: Job, loaded: Any) -> dict[str, str]:
    ids = named_by(job.subject)
    if job.kind == CARD_JOB:
        _, request, _ = loaded
        ids["run"] = request.run_id
    return ids
