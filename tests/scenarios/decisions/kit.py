"""A gateway that pays, Cat as its auditor, and ways to read what she downloads."""

import csv
import io
import re

from typer.testing import CliRunner

from nodgate_bot.cli import app
from tests.scenarios.console.kit import signed_in
from tests.support.flows import flow, post
from tests.support.rig import merge_config

DAY = 86400
PAY = flow(
    '- {name: review, type: waitForApproval, with: {message: "{{ inputs.title }}\\nThe invoice matches."}}',
    post("pay", '{cents: "${{ inputs.cents }}", memo: "{{ inputs.memo }}"}'),
    top="inputs: {properties: {title: {default: Pay?}, cents: {default: 100}, memo: {default: rent}}}",
)
AUDITED = {
    "people": {"cat": {"roles": ["auditor"]}, "lina": {"name": "李娜"}},
    "policies": {"default": {"notify": [], "amount": "${{ inputs.cents }}"}},
}
HR = {
    "teams": {"hr": {"policies": ["hr"], "api_keys": ["hr"], "roles": {"auditor": ["lina"]}}},
    "policies": {"hr": {"approvers": ["ann"], "notify": []}},
    "api_keys": {"hr": {"key": "test-api-key-of-hr", "scopes": ["run"]}},
}


async def audited(rig, source=PAY, **config):
    """Start the gateway, and sign the auditor in."""
    await rig.start(source, **merge_config(AUDITED, config))
    return await signed_in(rig, "cat")


async def decided(rig, person="bob", approved=True, notes="", extra=None, **inputs):
    """The id of a request that has been answered."""
    run = await rig.run(extra=extra, **inputs)
    return (await rig.answer(run, person, approved=approved, notes=notes))["requests"][-1]["id"]


async def decided_in_hr(rig):
    body = {"title": "Raise?", "action": {"name": "raise-salary", "arguments": {}}}
    request = (await rig.call("POST", "/api/approvals", body, key="hr")).body["id"]
    ann = await signed_in(rig, "ann")
    (shown,) = set(re.findall(r'name="fingerprint" value="(\w+)"', (await ann.get(f"/requests/{request}")).text))
    assert (await ann.post(f"/requests/{request}/decide", choice="approve", fingerprint=shown)).status == 303
    return request


async def listed(browser, query=""):
    page = await browser.get(f"/admin/decisions?{query}")
    assert page.status == 200, page.words
    return re.findall(r'href="/console/requests/(\w+)"', page.text)


async def sheet(browser, query=""):
    answer = await browser.get(f"/admin/decisions.csv?{query}")
    assert (answer.status, answer.text[0]) == (200, "\ufeff"), answer.words
    return list(csv.DictReader(io.StringIO(answer.text[1:], newline="")))


async def fingerprint_shown(browser):
    return re.search(r"--fingerprint (\w+)", (await browser.get("/admin/decisions")).words)[1]


async def evidence(browser, request):
    answer = await browser.get(f"/requests/{request}/evidence")
    assert answer.status == 200, answer.words
    return answer.text


def verify(rig, text, *options):
    """The exit code and the words of the offline command, which is given no configuration."""
    file = rig.folder / "downloaded"
    file.write_bytes(text.encode())
    done = CliRunner().invoke(app, ["audit", "verify", str(file), *map(str, options)], catch_exceptions=False)
    return done.exit_code, done.output
