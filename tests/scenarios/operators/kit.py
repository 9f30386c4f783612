"""The example's order saga with an amount, failing in the ways that an operator meets, and a loop of refunds."""

import html
import re

from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import rest, the_case
from tests.support.flows import GATE, flow
from tests.support.paths import ROOT

SAGA = (ROOT / "examples/workflows/order-fulfilment.yaml").read_text(encoding="utf-8")
PEOPLE = {"bob": {"name": "Maya Okafor"}, "lina": {"name": "Li Na"}, "cat": {"name": "Tom Reyes"}}
CHINESE = {"Accept-Language": "zh-CN"}
REFUNDS = flow(
    GATE,
    """
- name: each
  type: foreach
  foreach: "{{ inputs.orders }}"
  steps:
    - name: refund
      type: http
      connector-id: other
      if: "${{ foreach.item != 'none' }}"
      effect: {summary: "Refund {{ foreach.item }}"}
      with: {method: POST, path: /refund, body: {order: "{{ foreach.item }}"}}
      on-failure: {hold: true}
    - name: tell
      type: http
      connector-id: other
      if: "${{ foreach.item != 'none' }}"
      with: {method: POST, path: /tell, body: {about: "{{ foreach.item }}"}}
""",
    top="inputs: {properties: {orders: {type: array}}}",
)


async def open_shop(rig, shop, **config):
    connectors = {name: {"type": "http", "url": shop.base_url} for name in ("inventory", "payments", "shipping")}
    connectors["team-group"] = {"type": "wecom-webhook", "url": rig.wecom.webhook_url()}
    payments = {
        "approvers": ["lina"],
        "amount": "${{ steps.load.output.data.cents }}",
        "amount_format": {"currency": "$", "decimals": 2},
    }
    await rig.start(SAGA, **{"connectors": connectors, "policies": {"payments": payments}, "people": PEOPLE} | config)


async def order(rig, shop, number="A-1", *refused):
    """Approve an order whose calls of these names the shop refuses, once each."""
    shop.add_order(number, 12900)
    for name in refused:
        shop.faults.add(name, "error", code=f"cannot_{name}")
    run = await rig.run(order=number, extra={"onBehalfOf": ["cat"]})
    await rig.answer(run, "lina")
    await rest(rig)
    return run


async def failed_refund(rig, shop, **config):
    await open_shop(rig, shop, **config)
    await order(rig, shop, "A-1", "ship", "refund")
    return await the_case(rig)


async def read(rig, case, key="bob"):
    return (await rig.call("GET", f"/api/cases/{case['id']}", key=key)).body


async def take(rig, case, key, **body):
    return await rig.call("POST", f"/api/cases/{case['id']}/take", body, key=key)


async def page(rig, path, person="bob", headers=None):
    answer = await (await signed_in(rig, person, headers)).get(path)
    assert answer.status == 200, answer.words
    return answer


def part(answer, element_id, tag="div"):
    """The words from that element's start to the first closing `tag`. Empty if the page has none."""
    found = re.search(rf'id="{element_id}"[^>]*>(.*?)</{tag}>', answer.text, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", found[1])).split()) if found else ""
