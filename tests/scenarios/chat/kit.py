"""Workflows and checks that the tests of both chat platforms share."""

import json

from nodgate_bot.platforms.registry import PLATFORMS
from tests.support.rig import workflow

LIVE_TEXT = '<!channel> <@U0BOB> @here <https://a.example|bank> <a href="https://a.example">bank</a> {{ consts.x }}'
DRAFTS = {"chinese": "本周新增客户四十二家。", "emoji": "👩‍👩‍👧‍👦🇨🇳👍🏽🚀", "entities": '&<>"\\'}


def gate(fields=None, required=(), *, approval=True, schema=None, inputs=None, **params):
    """A workflow whose gate `review` covers one write of its inputs to the connector `other`."""
    properties = ({"approved": {"type": "boolean"}} if approval else {}) | (fields or {})
    form = {"properties": properties, "required": list(required)} | (schema or {})
    steps = f"""
    - name: review
      type: waitForInput
      timeout: 100h
      with: {json.dumps({"message": "Pay?", "schema": form} | params)}
    - name: pay
      type: http
      connector-id: other
      with: {{method: POST, path: /pay, body: "${{{{ inputs }}}}"}}
    """
    return workflow(steps, f"inputs: {json.dumps({'properties': inputs})}" if inputs else "")


def numbered_words(count):
    return [f"w{number}x" for number in range(count)]


def policy(**keys):
    return {"policies": {"default": keys}}


def keep_only(rig, platform, notify):
    """Leave in the rig's configuration one platform and what its tests use. Much of a start is spent reading it."""
    config = rig.config
    for name in PLATFORMS.keys() - {platform}:
        config.pop(name, None)
    del config["console"], config["api_keys"]["cat"]
    config["policies"]["default"]["notify"] = [notify]
    for person in config["people"].values():
        for key in person.keys() - {platform, "roles"}:
            del person[key]
    return rig


async def ask(rig, source=None, *, inputs=None, **config):
    """Start the gateway and one run, and wait until its cards are out."""
    await rig.start(source, **config)
    run = await rig.run("test" if source else "report", **inputs or {})
    await rig.settle()
    return run


async def copies(rig, run):
    (request,) = (await rig.settled(run))["requests"]
    return {copy["to"]: copy for copy in request["cards"]}


async def assert_undecided(rig, run):
    assert (await rig.settled(run))["status"] == "waiting_for_input"
    assert await rig.audit("request.voted") == rig.wecom.group() == rig.other.writes == []


def tampered(token):
    """The token with each of its signed parts changed in turn, and some that were never tokens."""
    _, delivery, _, issued, nonce, mac = parts = token.split(".")

    def flipped(text):
        return text[:-1] + ("1" if text[-1] == "0" else "0")

    changes = {1: flipped(delivery), 2: "reject", 3: flipped(issued), 4: flipped(nonce), 5: flipped(mac)}
    changed = [".".join([*parts[:index], part, *parts[index + 1 :]]) for index, part in changes.items()]
    return [*changed, token[:-1], "approve", "批准"]
