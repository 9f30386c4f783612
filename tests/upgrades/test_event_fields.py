"""Receivers are written against these fields, so they are only ever added to."""

from tests.scenarios.failures.kit import obeyed, the_case
from tests.scenarios.integrations.kit import WHSEC
from tests.support.flows import GATE, flow, post

REQUEST = "requestId fingerprint policy status votes changesRequested"
VOTE = "by approved note via system at"
QUESTION = "workflow requester title message actions onDecline files form revisable systems expiresAt url"
ACTION = "step summary method where headers text mentions cost undo conditional repeated"
RELEASED = {
    "every event": "type version timestamp data",
    "request.opened": f"executionId {REQUEST} {QUESTION}",
    "request.approved": f"executionId {REQUEST}",
    "operation.unknown": "executionId operationId stepId requestIds",
    "operation.succeeded": "executionId operationId stepId requestIds",
    "case.opened": "executionId caseId stepId why",
    "case.closed": "executionId caseId stepId why",
    "run.finished": "executionId status outcome",
    "an action": ACTION,
    "a vote": VOTE,
}


async def test_events_have_the_fields_that_were_released_and_none_joins_them_unnoticed(lite):
    lite.other.answer("/act", 500)
    await lite.start(flow(GATE, post("act")), receivers={"all": {"url": f"{lite.other.url}/events", "secret": WHSEC}})
    await lite.answer(await lite.run())
    await obeyed(lite, await the_case(lite), "resolve", outcome="succeeded", evidence="Ticket 7")

    events = [each.json for each in lite.other.received if each.path == "/events"]
    parts = {event["type"]: event["data"] for event in events}
    (action,), (vote,) = parts["request.opened"]["actions"], parts["request.approved"]["votes"]
    parts |= {"every event": events[0], "an action": action, "a vote": vote}
    assert {name: set(part) for name, part in parts.items()} == {
        name: set(fields.split()) for name, fields in RELEASED.items()
    }
    assert parts["case.opened"]["stepId"] == parts["operation.unknown"]["stepId"] == "act"
