"""CPU time at a size and at ten times that size. The larger is near its limit, where a square would show."""

import io
import itertools
import random
import time
from functools import partial
from pathlib import Path

from fuzz.limits import reports
from fuzz.limits.meter import cost
from nodgate_engine.expressions import evaluate, render
from nodgate_engine.workflow.catalog import load_text
from tests.scenarios.console.kit import signed_in
from tests.scenarios.files.kit import download, uploaded
from tests.scenarios.limits.capped import spawn_capped
from tests.scenarios.workflows.kit import assign, each, read, step
from tests.support.flows import GATE, flow, post
from tests.support.rig import eventually

WORST_RATIO = 20
_ROUNDS = 2
_LINE = "Refund *order* <A1> 退款 & more.\n"
_DONE = post("done")
_unique = itertools.count()


def _keys(count):
    return {f"key{number}": f"value {number}" for number in range(count)}


def _message(lines):  # each is new, so that no cache holds it
    return f"{next(_unique)}\n{_LINE * lines}"


def _chain(count):
    return [assign(f"s{n}", f'{{v{n}: "{{{{ variables.v{max(n - 1, 0)} }}}}"}}') for n in range(count - 1)]


async def _run(rig, name, **inputs):
    before = len(rig.other.writes)
    await rig.run(name, **inputs)
    await eventually(lambda: rig.other.writes[before:], patience=120)


async def _fetch(rig, count):
    rig.other.answer("/rows", [{"id": number, "text": "x" * 70} for number in range(count)])
    await _run(rig, "fetch")


async def _ask(rig, policy, arguments, message="", files=()):
    action = {"name": "pay", "arguments": arguments}
    body = {"title": "Refund", "message": message, "policy": policy, "action": action, "files": files}
    answer = await rig.call("POST", "/api/approvals", body)
    assert answer.status == 201, answer.body
    return answer.body["id"]


async def _card(platform, rig, count):
    cards = partial(rig.slack.messages, "C0OPS") if platform == "slack" else partial(rig.wecom.inbox, "LiNa")
    before = len(cards())
    await _ask(rig, platform, _keys(count), _message(count))
    await eventually(lambda: cards()[before:], patience=120)


async def _served(work, rig, size):
    return (await cost(rig.process.pid, work(rig, size)))[1]


async def _page(rig, count):
    browser = await signed_in(rig, "ann")
    request, _ = await cost(rig.process.pid, _ask(rig, "default", _keys(count), _message(count)))
    page, seconds = await cost(rig.process.pid, browser.get(f"/requests/{request}"))
    assert page.status == 200
    return seconds


async def _approved_loop(rig, count):
    """From the start, through the preview and the card, to the last write."""
    last = len(rig.other.writes) + count
    run = await rig.run("approved", items=[{"id": number, "name": f"Customer {number}"} for number in range(count)])

    async def request():
        return (await rig.execution(run)).get("requestId")

    answer = await rig.resume(run, "ann", extra={"requestId": await eventually(request, patience=120)})
    assert answer.status == 200, answer.body
    await eventually(lambda: rig.other.writes[last:], patience=300)


async def _with_files(rig, count, size):
    """In, onto a request, and out again."""
    contents = [random.Random(next(_unique)).randbytes(size) for _ in range(count)]
    files = [await uploaded(rig, io.BytesIO(content), f"{at}.bin") for at, content in enumerate(contents)]
    request = await _ask(rig, "default", {}, files=files)
    for file, content in zip(files, contents, strict=True):
        assert (await download(rig, request, file)).body == content


async def _here(work, rig, size):
    before = time.thread_time()
    work(size)
    return time.thread_time() - before


def _load(steps, count, *, sound=True):
    source = f"{flow(*steps(count))}\n# {next(_unique)}\n"  # a short file that was read before comes from a cache
    assert bool(load_text(source, Path("test.yaml"), None).definition) == sound


def _gated(count):
    gate = 'with: {message: "{{ steps.r.output.data }}", watch: [steps.r.output.data]}'
    return [read("r"), *(post(f"s{n}") if n % 2 else step(f"s{n}", "waitForApproval", gate) for n in range(count - 1))]


def _misspelt(count):
    return [assign(f"step{n}", f'{{v: "{{{{ steps.stpe{n}.output }}}}"}}') for n in range(count)]


def _unknown_keys(count):
    return [step("s", "console", *(f"key{n}: 1" for n in range(count)))]


def _template(count):  # each text is new, so that no cache holds it
    render(f"{next(_unique)}" + "{% if a %}{{ a | upcase }}{% endif %} and " * count, {"a": "text"})


def _condition(count):
    evaluate(" or ".join(f"a.b: v{next(_unique):06}" for _ in range(count)), {"a": {"b": "text"}})


SUBJECTS = {
    "Body, bytes": (100_000, partial(_served, lambda rig, n: _run(rig, "echo", value="x" * n))),
    "Body, keys": (3000, partial(_served, lambda rig, n: _run(rig, "echo", value=_keys(n)))),
    "Direct approval, arguments": (2000, partial(_served, lambda rig, n: _ask(rig, "default", _keys(n)))),
    "Slack card, lines and arguments": (300, partial(_served, partial(_card, "slack"))),
    "WeCom card, lines and arguments": (300, partial(_served, partial(_card, "wecom"))),
    "Console request page, lines and arguments": (300, _page),
    "Response, rows of 100 bytes": (9000, partial(_served, _fetch)),
    "Run, steps": (100, partial(_served, lambda rig, n: _run(rig, f"chain{n}"))),
    "Run, loop iterations": (199, partial(_served, lambda rig, n: _run(rig, "loop", items=list(range(n))))),
    "Approved loop, writes": (199, partial(_served, _approved_loop)),
    "Upload and download, bytes": (2_000_000, partial(_served, lambda rig, n: _with_files(rig, 1, n))),
    "Upload and download, files": (2, partial(_served, lambda rig, n: _with_files(rig, n, 500_000))),
    **{
        f"Markdown, bytes of {name}": (reports.USUAL_BYTES, partial(_here, partial(reports.draw, shape)))
        for name, shape in reports.SHAPES.items()
    },
    "File, data steps": (100, partial(_here, partial(_load, _chain))),
    "File, gates and writes": (100, partial(_here, partial(_load, _gated))),
    "File, misspelt steps": (100, partial(_here, partial(_load, _misspelt, sound=False))),
    "File, unknown keys": (500, partial(_here, partial(_load, _unknown_keys, sound=False))),
    "Template, tags": (1000, partial(_here, _template)),
    "Condition, clauses": (400, partial(_here, _condition)),
}


async def is_steep(rig, name):
    """Print a subject's row, and say whether its cost grows too fast."""
    rig.write_workflows(
        echo=flow(assign("copy", '{value: "${{ inputs.value }}"}'), _DONE),
        fetch=flow(read("rows"), _DONE),
        loop=flow(each(assign("copy", '{n: "{{ foreach.item }}"}'), items='"${{ inputs.items }}"'), _DONE),
        approved=flow(GATE, each(post("item", '{to: "${{ foreach.item }}"}'), items='"${{ inputs.items }}"'), _DONE),
        **{f"chain{count}": flow(*_chain(count), _DONE) for count in (100, 1000)},
    )
    places = {"default": [], "slack": ["slack:C0OPS"], "wecom": ["wecom:LiNa"]}
    policies = {name: {"approvers": ["ann", "lina"], "notify": notify} for name, notify in places.items()}
    limits = {"cards_per_minute_per_key": 10_000_000}
    await spawn_capped(rig, limits=limits, policies=policies, api_keys={"agent": {"policies": list(places)}})
    size, seconds = SUBJECTS[name]
    rounds = [(await seconds(rig, size), await seconds(rig, 10 * size)) for _ in range(_ROUNDS)]
    small, large = map(min, zip(*rounds, strict=True))
    print(f"| {name} | {size:,} | {small * 1000:.0f} | {large * 1000:.0f} | {large / small:.1f} |", flush=True)
    return large / small > WORST_RATIO
