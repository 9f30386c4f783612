"""Cards made without a gateway."""

import json

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.words import Words
from nodgate_engine.cards import Action, Card, Destination, Question
from nodgate_engine.passages import Passage

JSON = {"Content-Type": "application/json"}


def call(body="", *, method="POST", path="/pay", **more):
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    known = {"connector": "bank", "where": f"https://bank.example/…{path} (bank)", "headers": JSON}
    return Action(**{"step": "pay", "operation_id": "op", "target": "", "method": method, "text": text} | known | more)


def chat_text(text):
    """A chat message that is sent as it is."""
    return call(text, path="")


def report(draft, *, above="", below="", to="C0ALL"):
    passages = _around(above, draft, below)
    destination = Destination(address=f"slack:{to}", platform="slack", kind="channel", name=to)
    text = "".join(each.text for each in passages)
    return call(text, method="SEND", where=f"slack:{to}", headers={}, passages=passages, destination=destination)


def card(*actions, says="", above="", below="", title="Go?", question=None, **more):
    """The gate's message is the title, then the author's `above`, the value `says`, and the author's `below`."""
    asked = {"workflow": "Pay", "requester": "agent", "title": title, "is_approval": True}
    asked |= {"form": {"properties": {"approved": {"type": "boolean"}}}}
    asked |= {"passages": _around(f"## {title}\n{above}", says, below), "evidence": says}
    known = {"request_id": "req_1", "run_id": "run_1", "fingerprint": "f" * 64, "expires_at": 0, "state": "pending"}
    return Card(question=Question(**asked | (question or {})), actions=actions, **known | {"on_decline": ()} | more)


def text_of(*actions, language="en", **more):
    return CardText(card(*actions, **more), Words(language, None))


def _around(above, value, below):
    parts = [(f"{above}\n\n" if above else "", "author"), (value, "value"), (f"\n\n{below}" if below else "", "author")]
    return tuple(Passage(text=text, origin=origin) for text, origin in parts if text)
