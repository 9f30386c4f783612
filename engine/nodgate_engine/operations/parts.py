"""A report goes to each destination as a chain of operations: one for each message or file.

The first holds the whole report, and is the write that a card shows. Each later one is made from the first's sealed
plan once the one before it has succeeded, so the parts are fixed before the first leaves and none can overtake another.
"""

from nodgate_engine.calls import Call, Outgoing, Upload
from nodgate_engine.files import File
from nodgate_engine.operations.plan import Backoff, Lookup, PartOfReport, Plan
from nodgate_engine.operations.records import Operation

_LOOKUP_TIMEOUT = 30.0


def lookup_for(call: Call) -> Lookup | None:
    """The search for a part whose answer was lost, if its platform can be searched. See `Reports.find`."""
    if not call.can_be_found:
        return None
    return Lookup(
        connector=call.connector,
        params={},
        timeout=_LOOKUP_TIMEOUT,
        backoff=Backoff(),
        succeeded_when="${{ response.data.found == true }}",
        absent_when="${{ response.data.found == false }}",
        failed_when=None,
    )


def file_of(operation: Operation) -> File | None:
    """The file that the operation sends, if it is such a part."""
    own_parts = operation.plan.call.parts
    return own_parts[0].file if own_parts else None


def outgoing(operation: Operation, timeout: float, upload: Upload | None) -> Outgoing:
    plan = operation.plan
    first_reply = plan.part.first_reply if plan.part else None
    return Outgoing(call=plan.call, key=operation.id, timeout=timeout, first_reply=first_reply, upload=upload)


def id_of(first_id: str, index: int) -> str:
    return f"{first_id}_{index + 1}"


def plan_for(first: Operation, index: int, sent_since: float) -> Plan:
    """Of a later part, counting the first as 0. Call it once the first has succeeded."""
    whole = first.plan.call
    part = whole.parts[index]
    only_this = {
        "parts": (part,),
        "text": part.file.name if part.file else part.text,
        "passages": (),
        "files": (part.file,) if part.file else (),
    }
    place = PartOfReport(
        first=first.id,
        index=index,
        count=len(whole.parts),
        sent_since=sent_since,
        first_reply=(first.outcome.response or {}).get("data"),
    )
    return first.plan.model_copy(update={"call": whole.model_copy(update=only_this), "part": place, "watches": ()})
