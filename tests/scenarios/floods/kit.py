"""A clock that moves only when a test moves it, and ways to make and to read a flood."""

import re
import time

from tests.scenarios.chat.kit import keep_only
from tests.support.rig import merge_config, workflow

PAYMENT = workflow(
    """
    - name: review
      type: waitForApproval
      timeout: 3h
      with: {message: "Pay {{ inputs.who }}?\\nFor March"}
    - name: pay
      type: http
      connector-id: other
      with: {method: POST, path: /pay, body: {to: "{{ inputs.who }}"}}
    """,
    "inputs: [{name: who, type: string, default: somebody}]",
)


class StillClock:
    def __init__(self):
        self._began = time.time()
        self.ahead = 0.0

    def __call__(self):
        return self._began + self.ahead


def stop_the_clock(rig):
    rig.clock = rig.slack.now = rig.wecom.now = StillClock()


def limit(cards):
    return {"limits": {"cards_per_minute_per_key": cards}}


async def on_slack(rig, cards=2, source=PAYMENT, **config):
    """Start a gateway whose cards go to one channel."""
    stop_the_clock(rig)
    rig.config["policies"]["default"]["notify"] = ["slack:C0OPS"]
    return await rig.start(source, **merge_config(limit(cards), config))


async def on_wecom(rig, **config):
    """Start a gateway whose cards go to Ann, in English."""
    stop_the_clock(rig)
    keep_only(rig, "wecom", "wecom:Ann")
    return await rig.start(PAYMENT, wecom={"language": "en"}, **config)


async def flood(rig, count, name="test", key="agent"):
    """Start so many runs, and return their ids once their cards have been tried."""
    runs = [await rig.run(name, key=key, who=f"{key}-{number}") for number in range(count)]
    await rig.settle()
    return runs


async def cancel(rig, runs):
    for run in runs:
        assert (await rig.call("POST", f"/api/workflows/executions/{run}/cancel")).status == 200
    await rig.settle()


def is_folded(message):
    return "too fast for a card each" in message.visible_text


def folded_cards(rig, place="C0OPS"):
    return list(filter(is_folded, rig.slack.messages(place)))


def subjects(messages):
    """Whom each card is about, or `flood`."""
    return ["flood" if is_folded(each) else re.search(r"Pay (\S+)\?", each.visible_text)[1] for each in messages]


def page_of(card):
    """Where a Slack card leads, below `/console`."""
    (button,) = card.links
    return button["url"].partition("/console")[2]
