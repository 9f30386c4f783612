"""Refunds that differ only in their values, an expense that a person starts, and ways to read the console's lists."""

import html
import io
import re

import aiohttp

from nodgate_engine.approvals import chat_switch
from nodgate_engine.people import Actor
from tests.support.rig import workflow

QUIET = {"default": {"notify": []}}


def refund(timeout="1d", gate="type: waitForApproval", more="", policy="default"):
    return workflow(
        f"""
        - name: review
          {gate}
          timeout: {timeout}
          with: {{message: "Refund this order?\\n{{{{ inputs.why }}}}", policy: {policy}{more}}}
        - name: pay
          type: http
          connector-id: other
          effect: {{irreversible: true}}
          with: {{method: POST, path: /refunds, body: {{currency: EUR, order: "{{{{ inputs.order }}}}"}}}}
        """,
        """
        inputs:
          - {name: order, type: string, default: A-0}
          - {name: why, type: string, default: The parcel was lost.}
          - {name: photo, type: file}
        """,
    )


REFUND = refund()
WITH_A_FORM = refund(
    gate="type: waitForInput",
    more=", schema: {properties: {approved: {type: boolean}, cents: {type: integer, title: Amount, default: 5}}}",
)


def expense(receipt_is_required=False):
    return workflow(
        """
        - name: review
          type: waitForApproval
          with: {message: "Pay this expense?\\n{{ inputs.what }}", revisable: true}
        - name: pay
          type: http
          connector-id: other
          with: {method: POST, path: /pay, body: {euros: "${{ inputs.euros }}", what: "{{ inputs.what }}"}}
        """,
        f"""
        description: Get back what you spent for work.
        inputs:
          properties:
            what: {{type: string, title: What for, maxLength: 80}}
            euros: {{type: number, title: Amount in euros, minimum: 1}}
            kind: {{type: string, enum: [travel, meals], default: travel}}
            filed: {{type: string, default: "by {{{{ execution.executedBy }}}}"}}
            receipt: {{type: file, title: Receipt}}
          required: [what, euros{", receipt" if receipt_is_required else ""}]
        """,
    ).replace("name: Test", "name: Expense")


TAXI = {"f.what": "Taxi 出租车", "f.euros": "1,250", "f.kind": "travel"}


async def with_expenses(rig, source=None, **config):
    """Cat, who has no role and approves nothing, may start the expense."""
    rig.write_workflows(expense=source or expense())
    return await rig.start(**{"starters": {"expense": ["cat"]}} | config)


async def asked(rig, name="test", **inputs):
    """Start a run, and return its open request."""
    return await open_request(rig, await rig.run(name, **inputs))


async def open_request(rig, run):
    return (await rig.execution(run))["requests"][-1] | {"run": run}


async def waiting(rig, person="bob", query=""):
    answer = await rig.call("GET", f"/api/requests{query}", key=person)
    assert answer.status == 200, answer.body
    return answer.body


async def upload(rig, name, content):
    return (await rig.call("POST", f"/api/files?name={name}", data=content)).body["id"]


async def turn_chat_off(rig):
    await rig.engine.store.write(lambda tx: chat_switch.turn_off(tx, Actor.from_command_line("admin"), ""))


def links(page):
    """Where the rows of a list lead."""
    return re.findall(r'<a class="item" href="/console([^"]*)"', page.text)


def next_page(page):
    found = re.search(r'rel="next" href="/console([^"]*)"', page.text)
    return found and html.unescape(found[1])


def values(page, name):
    """Those of the inputs with this name."""
    return [html.unescape(each) for each in re.findall(rf'name="{re.escape(name)}" value="([^"]*)"', page.text)]


def section(page, name):
    """The words of the section with this id, or nothing."""
    found = re.search(rf'<section id="{name}".*?</section>', page.text, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", found[0])).split()) if found else ""


def below_console(answer):
    assert answer.status == 303, answer.words
    return answer.location.removeprefix("/console")


async def post_with_files(browser, path, fields, files, csrf=None):
    """As a browser sends a form with files, each of which is its control, its name and its bytes."""
    form = aiohttp.FormData(quote_fields=False, default_to_multipart=True)
    for name, value in {"csrf": csrf or await browser.csrf(), **fields}.items():
        form.add_field(name, value)
    for control, name, content in files:
        form.add_field(control, io.BytesIO(content), filename=name)
    return await browser.send("POST", path, data=form)


async def started_by(browser, fields=TAXI):
    """Fill in the expense's form, and return the id of its run."""
    (form_id,) = values(await browser.get("/start/expense"), "form")
    return below_console(await browser.post("/start/expense", fields, form=form_id)).removeprefix("/started/")
