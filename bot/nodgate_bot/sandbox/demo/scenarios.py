"""What a visitor can try. To add a scenario, put its workflow in `examples/workflows/` and list it in SCENARIOS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nodgate_bot.sandbox.demo.company import FLEET, LAPTOP, ORDER, SERVER, SHOP, Ledger, Platforms
from nodgate_bot.sandbox.server import Json


@dataclass(frozen=True)
class Switch:
    """A fault that a visitor can ask for when starting a run."""

    label: str
    arm: Callable[[Platforms], object]


@dataclass(frozen=True)
class Scenario:
    workflow: str
    """The file's stem. The page builds its form from that workflow's inputs."""
    sample: Json
    switches: Mapping[str, Switch]
    ledger: Ledger | None = None


REPORT = Scenario(
    workflow="weekly-report",
    sample={"draft": "Week 32: orders rose 12% to 4,180, and refunds fell to 1.4%. The new checkout ships on Monday."},
    switches={
        "lose-reply": Switch(
            "Lose the group's reply to the send", lambda on: on.wecom.faults.add("webhook/send", "lose-reply")
        )
    },
)

ISOLATION = Scenario(
    workflow="isolate-host",
    sample={"host": LAPTOP, "finding": "An unsigned process renamed 4,000 files in two minutes."},
    switches={
        "busy": Switch("The fleet is busy at first", lambda on: on.fleet.faults.add("isolate", "http", status=503)),
        "lose-reply": Switch("Lose the fleet's reply", lambda on: on.fleet.faults.add("isolate", "lose-reply")),
        "lookup-down": Switch("…and its lookup is down", lambda on: on.fleet.faults.add("lookup", "http", None)),
    },
    ledger=FLEET,
)

CLASSIFICATION = Scenario(
    workflow="classify-ticket",
    sample={"ticket": "I was charged for a login that I never made.", "queue": "billing", "confidence": 0.55},
    switches={
        "slack-refuses": Switch(
            "Slack refuses the card; answer in WeCom",
            lambda on: on.slack.faults.add("chat.postMessage", "error", None, code="is_archived"),
        )
    },
)

ESCALATION = Scenario(
    workflow="on-call-escalation",
    sample={"host": SERVER, "alert": "9% of checkouts have failed since release 4.2 went out."},
    switches={
        "busy": Switch("The fleet is busy at first", lambda on: on.fleet.faults.add("roll-back", "http", status=503)),
        "refused": Switch(
            "The fleet refuses to roll back",
            lambda on: on.fleet.faults.add("roll-back", "error", code="release_pinned"),
        ),
    },
    ledger=FLEET,
)

SAGA = Scenario(
    workflow="order-fulfilment",
    sample={"order": ORDER},
    switches={
        "shipping-refuses": Switch("Shipping refuses", lambda on: on.shop.faults.add("ship", "error", code="no_route")),
        "refund-refused": Switch(
            "…and so does the refund", lambda on: on.shop.faults.add("refund", "error", None, code="card_closed")
        ),
        "lose-reply": Switch("Lose the reply to the charge", lambda on: on.shop.faults.add("charge", "lose-reply")),
        "lookup-down": Switch("…and its lookup is down", lambda on: on.shop.faults.add("lookup", "http", None)),
    },
    ledger=SHOP,
)

SCENARIOS = {scenario.workflow: scenario for scenario in (REPORT, ISOLATION, CLASSIFICATION, ESCALATION, SAGA)}
