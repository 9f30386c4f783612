"""A company with one team to keep secret, and every kind of outsider to it.

All that the team owns has MARK in its name or its text. Ivy is its admin, its approver and its starter.
"""

import re
import secrets

from sqlalchemy import select

from nodgate_engine.people import Actor, Address
from nodgate_engine.records import RequestRef
from nodgate_engine.store import tables
from tests.scenarios.integrations.kit import OA_SECRET
from tests.support.rig import PASSWORD_HASH, merge_config

MARK = "zq7"
NAMES = {
    "workflow": "zq7-raise",
    "policy": "zq7-board",
    "key": "zq7-agent",
    "other_key": "zq7-robot",
    "text": "zq7-salary",
}
ACTION = {"name": "zq7-bonus", "arguments": {"cents": 5, "why": "zq7-reason"}}
EVERY_SCOPE = ["run", "read", "read-all", "decide", "operate", "report"]

# Pay is another team. Ivy has a key there, and one in the unnamed team. Ann is the gateway's admin.
PAY_PEOPLE = ["payadmin", "payoperator", "payauditor", "payapprover"]
PAY_KEYS = {"pay-ivy": "ivy", "pay-ann": "ann"}
UNNAMED_PEOPLE = ["bob", "lina"]
UNNAMED_KEYS = {"plain-ivy": "ivy", "plain-bob": "bob"}
NO_ROLE = "cat"

_CARDS_A_MINUTE = 8
_OWN = tables.requests.c.policy == NAMES["policy"]
_OWN_RUNS_AND_REQUESTS = select(tables.requests.c.id).where(_OWN).union(select(tables.requests.c.run_id).where(_OWN))

_WORKFLOW = """
name: NAME-title
description: NAME-description
triggers:
  - type: manual
    inputs:
      - {name: text, type: string, default: NAME-default}
      - {name: cents, type: number, default: 5}
      - {name: proof, type: file}
steps:
  - name: review
    type: waitForApproval
    with: {message: "NAME-question?\\n{{ inputs.text }}", policy: POLICY, editable: [text], revisable: true}
  - name: send
    type: http
    connector-id: CONNECTOR
    with: {method: POST, path: /pay, body: {text: "{{ inputs.text }}"}}
"""


def _workflow(name, policy, connector):
    return _WORKFLOW.replace("NAME", name).replace("POLICY", policy).replace("CONNECTOR", connector)


def slack_id(person):
    return f"U0{person.upper()}"


class Company:
    """`subjects` has the names and ids that a probe may aim at."""

    def __init__(self, rig, team):
        self.rig = rig
        self.subjects = NAMES | {"team": team}
        self.people = [*PAY_PEOPLE, *UNNAMED_PEOPLE, NO_ROLE] if team else ["payadmin", "payapprover"]
        self.keys = [*PAY_KEYS, *UNNAMED_KEYS] if team else ["pay-ivy"]
        self._ids = set()
        self._planters = {
            self._waiting: ("run", "request", "fingerprint", "file"),
            self._in_trouble: ("held_run", "held_request", "case", "version", "operation"),
            self._taken: ("taken_case",),
            self._direct: ("asked", "approved", "claimed"),
            self._sent_back: ("started", "started_request"),
            self._delegated: ("delegation",),
            self._undelivered: ("delivery",),
            self._uploaded: ("upload",),
            self._flooded: ("flood",),
        }

    async def open(self, **changes):
        rig = self.rig
        for person in ("ivy", "ida", *PAY_PEOPLE):
            rig.slack.add_user(slack_id(person), person)
            rig.wecom.add_user(person.title(), person)
            rig.feishu.add_user(f"ou_{person}", person)
        rig.slack.add_user(slack_id("lina"), "lina")
        rig.slack.add_channel("C0ZQ7", "zq7-channel")
        sources = {
            "zq7-raise": _workflow("zq7", "zq7-board", "zq7-hris"),
            "zq7-broken": "steps: zq7-fault",
            "pay-refund": _workflow("pay", "pay", "bank"),
        }
        rig.write_workflows(**sources)
        rig.other.answer("/zq7-system/pay", (500, {"error": "zq7-reply"}, {}))
        rig.reader = NAMES["key"]
        await rig.start(**merge_config(self._settings(), changes))
        return self

    async def plant(self, used=None):
        """Make new subjects: all of them, or those that a probe has used up."""
        self.rig.clock.ahead += 61  # or its cards would fold
        for planter, names in self._planters.items():
            if used is None or set(names) & set(used):
                planted = dict(zip(names, await planter(), strict=True))
                self.subjects |= planted
                self._ids |= {value for name, value in planted.items() if name != "version"}
        self._ids |= {row["id"] for row in await self.rig.rows(_OWN_RUNS_AND_REQUESTS)}
        await self.rig.settle()

    def secrets_in(self, text):
        """The team's names, texts and ids that stand in this text."""
        marked = re.findall(rf"{MARK}[\w-]*", text, re.IGNORECASE)
        return {*marked, *(each for each in self._ids if each in text)}

    def made_up(self):
        """Subjects that look as the real ones do, and do not exist."""
        other_digits = str.maketrans("0123456789", "1234567890")
        return {
            name: value.translate(other_digits) if value in self._ids else value.replace(MARK, "qz8")
            for name, value in self.subjects.items()
        }

    def as_person(self, name):
        return self.rig.engine.principal(Actor.from_console(name, "password"))

    def in_chat(self, platform, account):
        return self.rig.engine.principal(Actor.from_chat(Address(platform, "", account), "test"))

    def _settings(self):
        rig = self.rig
        team = self.subjects["team"]
        keys = {"zq7-agent": "ivy", "zq7-robot": None} | PAY_KEYS | UNNAMED_KEYS
        settings = {
            "people": {
                name: {"slack": slack_id(name), "wecom": name.title(), "password_hash": PASSWORD_HASH}
                for name in ("ivy", "ida", *PAY_PEOPLE)
            },
            "policies": {
                "zq7-board": {
                    "approvers": ["ivy", "ida"],
                    "self_approval": True,
                    "systems": ["oa"],
                    "notify": ["slack:C0ZQ7", "slack:C0ZQ7GONE", "wecom:approvers"],
                    "amount": "${{ inputs.cents }}",
                    "budget": {"amount": 1_000_000, "per": "1d"},
                },
                "pay": {"approvers": ["payapprover"], "systems": ["erp"], "notify": ["slack:C0OPS", "wecom:approvers"]},
            },
            "systems": {"oa": {"secret": OA_SECRET}, "erp": {"secret": OA_SECRET[::-1]}},
            "connectors": {"zq7-hris": {"url": f"{rig.other.url}/zq7-system"}, "bank": {"url": rig.other.url}},
            "api_keys": {
                name: {"key": rig.key(name), "scopes": EVERY_SCOPE, "person": who} for name, who in keys.items()
            },
            "limits": {"cards_per_minute_per_key": _CARDS_A_MINUTE},
            "starters": {"zq7-*": ["ivy"], "pay-*": self.people},
            "teams": {
                "pay": {
                    "workflows": ["pay-*"],
                    "policies": ["pay"],
                    "connectors": ["bank"],
                    "api_keys": list(PAY_KEYS),
                    "roles": {role: [f"pay{role}"] for role in ("admin", "operator", "auditor")},
                }
            },
        }
        changes = {
            "people": {
                "ivy": {"systems": {"oa": "E-ivy", "erp": "E-ivy"}},
                "ida": {"wecom": None},
                "lina": {"slack": slack_id("lina"), "roles": ["auditor"]},
            },
            "api_keys": {name: {"default_policy": "zq7-board"} for name in ("zq7-agent", "zq7-robot")},
        }
        if not team:  # whose only admins are the gateway's
            return merge_config(settings, merge_config(changes, {"people": {"ivy": {"roles": ["admin"]}}}))
        own = {"workflows": ["zq7-*"], "policies": ["zq7-board"], "connectors": ["zq7-hris"]}
        own |= {"api_keys": ["zq7-agent", "zq7-robot"], "roles": {"admin": ["ivy"]}}
        return merge_config(settings, changes | {"teams": {team: own}})

    async def _call(self, method, path, body=None, **options):
        answer = await self.rig.call(method, path, body, key=NAMES["key"], **options)
        assert answer.status < 300, answer.body
        return answer.body

    async def _uploaded(self):
        return [(await self._call("POST", "/api/files?name=zq7-payslip.txt", data=b"zq7-content"))["id"]]

    async def _waiting(self):
        (file,) = await self._uploaded()
        run = await self.rig.run(NAMES["workflow"], key=NAMES["key"], text=NAMES["text"], proof=file)
        (request,) = (await self.rig.execution(run))["requests"]
        return run, request["id"], request["fingerprint"], file

    async def _in_trouble(self):
        run, request, *_ = await self._waiting()
        held = await self.rig.answer(run, NAMES["key"], approved=True, notes="zq7-note")
        (case,) = (await self._call("GET", f"/api/cases?executionId={run}"))["results"]
        return run, request, case["id"], str(case["version"]), held["operations"][0]["id"]

    async def _taken(self):
        _, _, case, *_ = await self._in_trouble()
        await self._call("POST", f"/api/cases/{case}/take", {})
        return [case]

    async def _direct(self):
        body = {"title": "zq7-question", "action": ACTION, "revisable": True}
        asked, approved, claimed = [await self._call("POST", "/api/approvals", body) for _ in range(3)]
        for each in (approved, claimed):
            await self._call(
                "POST", f"/api/workflows/executions/{each['executionId']}/resume", {"input": {"approved": True}}
            )
        await self._call("POST", f"/api/approvals/{claimed['id']}/claim", {"action": ACTION})
        return asked["id"], approved["id"], claimed["id"]

    async def _sent_back(self):
        engine = self.rig.engine
        inputs = {"text": NAMES["text"]}
        run = await engine.starts.start(self.as_person("ivy"), NAMES["workflow"], inputs, secrets.token_hex(8))
        await self.rig.settle()  # a card that goes out after the request for changes has no buttons
        request = (await self.rig.execution(run))["requestId"]
        assert (await engine.requests.request_changes(self.as_person("ida"), RequestRef(run), "zq7-note")).accepted
        return run, request

    async def _delegated(self):
        body = {"delegate": "ida", "for": "1h", "policies": [NAMES["policy"]]}
        return [(await self._call("POST", "/api/delegations", body))["id"]]

    async def _undelivered(self):
        _, request, *_ = await self._waiting()
        await self.rig.settle()
        cards = tables.deliveries.c
        return [
            (await self.rig.rows(select(cards.id).where(cards.request_id == request, cards.state == "failed")))[0]["id"]
        ]

    async def _flooded(self):
        body = {"title": "zq7-question", "action": ACTION}
        for _ in range(_CARDS_A_MINUTE + 1):
            await self.rig.call("POST", "/api/approvals", body, key=NAMES["other_key"])
        await self.rig.settle()
        return [(await self.rig.rows(select(tables.floods.c.id)))[-1]["id"]]
