"""Builds nested steps from the one-line steps of `flows`."""

from tests.support.flows import post

HOUR = 3600
ITEM = '{item: "${{ foreach.item }}"}'
SEND_ITEM = post("act", ITEM)
CONTINUE = "on-failure: {continue: true}"
SHORT_LIVED = {"policies": {"default": {"valid_for": "1h"}}}


def listed(*steps):
    return f"[{', '.join(step.removeprefix('- ') for step in steps)}]"


def step(name, kind, *keys):
    return f"- {{{', '.join((f'name: {name}', f'type: {kind}', *filter(None, keys)))}}}"


def around(name, kind, keys, *steps):
    return step(name, kind, keys, f"steps: {listed(*steps)}")


def each(*steps, items="[a, b, c]", keys="", name="each", kind="foreach"):
    return around(name, kind, ", ".join(filter(None, (f"foreach: {items}", keys))), *steps)


def read(name, *keys):
    return step(name, "http", "connector-id: other", f"with: {{path: /{name}}}", *keys)


def assign(name, values):
    return step(name, "data.set", f"with: {values}")


def pause(duration):
    return step("pause", "wait", f"with: {{duration: {duration}}}")


def items_sent(rig):
    return [write.json["item"] for write in rig.other.writes]
