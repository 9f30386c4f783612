"""A file with a fault still takes access away, grants none, and is seen to have been refused."""

import json
from io import StringIO

import pytest
from ruamel.yaml import YAML

from nodgate_bot.reload.reloader import Watch
from nodgate_engine.errors import Unavailable
from tests.scenarios.config.edits import readiness, reload, reload_text, reloader, works
from tests.scenarios.console.kit import anonymous, signed_in
from tests.scenarios.monitoring.kit import scrape
from tests.support.flows import GATED_WRITE, written
from tests.support.rig import CHEAP_HASHER, PASSWORD

TYPO = {"limts": {"calls_per_second_per_key": 5}}


def as_yaml(config):
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.default_flow_style, yaml.width, yaml.sort_base_mapping_type_on_output = False, 1000, False
    yaml.dump(json.loads(json.dumps(config)), text)
    return text.getvalue()


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("server:", "sevrer:"),
        ("type: http", "type: htp"),
        ("type: http", "type: ${NOT_SET_ANYWHERE}"),
        ("- lina", "- nobody"),
        ("port: 0", "port: [0"),
        ("  port: 0", "\tport: 0"),
        ("type: http", 'type: "http'),
        ("person: lina", "person: [lina"),
        ("- read-all", "- read-everything"),
    ],
)
async def test_no_kind_of_fault_holds_up_the_removal_of_a_key_or_a_person(lite, old, new):
    await lite.start(GATED_WRITE)
    withdrawn, kept = await lite.run(), await lite.run(key="cat")
    added = {"key": lite.key("added"), "scopes": ["read"]}
    lite.write_config(api_keys={"agent": None, "added": added}, people={"bob": None})
    await reload_text(lite, edited(as_yaml(lite.config), old, new))

    assert (await readiness(lite))["config"] == "not reloaded"
    assert [await works(lite, key) for key in ("agent", "bob", "added", "ann")] == [False, False, False, True]
    await lite.settle()
    outcomes = [(await lite.call("GET", f"/api/workflows/executions/{run}", key="ann")) for run in (withdrawn, kept)]
    assert [each.body["status"] for each in outcomes] == ["cancelled", "waiting_for_input"]


async def test_nor_does_broken_json(rig):
    await rig.start()
    text = rig.write_config(api_keys={"agent": None}).read_text()
    await reload_text(rig, edited(text, '"port": 0', '"port": [0'))
    assert [await works(rig, key) for key in ("agent", "lina")] == [False, True]


@pytest.mark.parametrize(
    "slip",
    [
        lambda text: edited(text, "api_keys:", "api_key:"),
        lambda text: edited(text, "api_keys:\n", ""),
        lambda text: edited(text, "people:", "peple:"),
        lambda text: edited(text, "  agent:", "agent:"),
        lambda text: edited(text, "  cat:\n    key", " cat:\n    key"),
        lambda text: edited(text, "  cat:\n    key", "      cat:\n    key"),
        lambda text: edited(text, "  cat:\n    key", "  cat\n    key"),
        lambda text: edited(text, "    scopes:", "    scoeps:"),
        lambda text: edited(text, "    roles:", "    role:"),
        lambda text: edited(text, "    approvers:", "    aprovers:"),
        lambda text: edited(text, "    - ann", "    - anne"),
        lambda text: edited(text, "role:operator", "role:operatr"),
        lambda text: edited(text, "type: http", "type: http\n    requires_policy: defualt"),
        lambda text: edited(text, "test-api-key-of-agent", "${NOT_SET_ANYWHERE}"),
        lambda text: edited(text, "person: cat", "persn: cat"),
        lambda text: text[: text.index("  cat:\n    key") + 4],
        lambda text: text[: text.index("people:")],
        lambda text: "",
    ],
)
async def test_a_slip_is_not_taken_for_a_removal(lite, slip):
    await lite.start(policies={"default": {"approvers": ["ann", "role:operator"]}})
    before = lite.parts.config
    await reload_text(lite, slip(as_yaml(lite.config)))
    assert (await readiness(lite))["config"] == "not reloaded"
    assert lite.parts.config == before


async def test_every_way_of_taking_access_away_is_taken_and_what_comes_with_it_is_not(lite):
    secrets = ["s" * 32, "t" * 32]
    await lite.start(
        people={"cat": {"systems": {"erp": "c1"}}},
        api_keys={"agent": {"key": [lite.key("agent"), lite.key("leaked")]}},
        policies={"default": {"self_approval": True, "mode": "auto", "escalate": {"after": "1h", "to": ["cat"]}}},
        systems={"erp": {"secret": secrets}, "crm": {"secret": "u" * 32}},
        allowed_hosts=["a.example", "b.example"],
    )
    await reload(
        lite,
        people={
            "ann": {"roles": ["auditor"], "wecom": None},
            "bob": {"password_hash": CHEAP_HASHER.hash("another")},
            "cat": {"systems": None},
        },
        api_keys={"agent": {"key": lite.key("agent"), "scopes": ["read", "operate"]}, "cat": {"person": "ann"}},
        policies={
            "default": {
                "approvers": ["ann", "lina", "cat"],
                "quorum": 2,
                **dict.fromkeys(("self_approval", "mode", "escalate")),
            }
        },
        systems={"erp": {"secret": secrets[1]}, "crm": None},
        connectors={"group": None, "other": {"requires_policy": "default"}},
        allowed_hosts=["b.example", "c.example"],
        external_resume={"enabled": False},
        **TYPO,
    )

    config = lite.parts.config
    ann, policy = config.people["ann"], config.policies["default"]
    assert (ann.roles, ann.accounts, config.people["cat"].systems) == ((), ("slack:U0ANN",), {})
    assert (await anonymous(lite).post("/sign-in", name="bob", password=PASSWORD)).status != 303
    assert [await works(lite, key) for key in ("agent", "leaked", "cat")] == [True, False, False]
    assert config.api_keys["agent"].scopes == ("read",)
    assert [(each.approvers, each.quorum) for each in policy.all_stages] == [(("ann", "lina"), 2)]
    assert (policy.self_approval, policy.mode, policy.escalate) == (False, "manual", None)
    assert {name: len(each.secret) for name, each in config.systems.items()} == {"erp": 1}
    assert {name: each.requires_policy for name, each in config.connectors.items()} == {"other": ("default",)}
    assert (config.allowed_hosts, config.external_resume.enabled) == (("b.example",), False)

    await reload(lite, limts=None)
    assert (lite.parts.config.people["ann"].roles, await works(lite, "cat")) == (("auditor",), True)


async def test_an_approver_who_is_replaced_hands_open_requests_on(rig):
    await rig.start(GATED_WRITE, policies={"default": {"approvers": ["bob"]}})
    run = await rig.run()
    await reload(rig, policies={"default": {"approvers": ["cat"]}}, **TYPO)
    request = (await rig.settled(run))["requestId"]
    assert (await rig.resume(run, "bob", extra={"requestId": request})).status == 403
    assert (await rig.answer(run, "cat"))["outcome"] == "succeeded"


async def test_a_policy_emptied_of_approvers_withholds(lite):
    await lite.start(GATED_WRITE)
    await reload(lite, policies={"default": {"approvers": []}})
    assert ((await lite.settled(await lite.run()))["outcome"], written(lite)) == ("failed", [])


@pytest.mark.parametrize("file", ["nodgate.yml", "test.yaml"])
async def test_it_shows_in_the_metric_and_to_admins_in_the_console_until_it_is_mended(rig, file):
    await rig.start(GATED_WRITE)
    admin, operator = await signed_in(rig, "ann"), await signed_in(rig, "bob")

    async def shown():
        pages = [(await each.get()).words for each in (admin, operator)]
        return (await scrape(rig))["reload_refused"], *(f"There is a fault at {file}:" in each for each in pages)

    rig.write_workflows(test=GATED_WRITE + ("\nenabeld: true" if file == "test.yaml" else ""))
    await reload(rig, **TYPO if file == "nodgate.yml" else {})
    assert await shown() == (1, True, False)
    assert "有修改未生效" in (await admin.get("?lang=zh")).words
    await admin.get("?lang=en")
    rig.write_workflows(test=GATED_WRITE)
    await reload(rig, limts=None)
    assert await shown() == (0, False, False)


async def test_so_do_a_reload_that_fails_and_an_edit_that_waits_for_a_restart(lite, monkeypatch):
    await lite.start()
    admin = await signed_in(lite, "ann")
    watch = Watch(reloader(lite, retention="30d"))

    async def away(*_):
        raise Unavailable("the database is away")

    with monkeypatch.context() as patch:
        patch.setattr(lite.engine.store, "write", away)
        await watch.look(asked=True)
    assert (await scrape(lite))["reload_refused"] == 1
    assert "The last reload failed" in (await admin.get()).words

    await watch.look()
    found = await scrape(lite)
    assert (found["reload_refused"], found["restart_needed"]) == (0, 1)
    assert "Restart the gateway to apply the change to retention" in (await admin.get()).words
