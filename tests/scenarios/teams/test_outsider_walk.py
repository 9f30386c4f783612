"""Every route, page, chat action and MCP tool, tried by every kind of outsider to a team.

An outsider reads none of the team's marked names and ids, cannot tell them from made-up ones, and changes nothing.
The same probes do work for an insider, so none passes by missing its target.
"""

import hmac
import html
import json
import re
from dataclasses import dataclass
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import get_args

import pytest
from sqlalchemy import select

from nodgate_bot.api import app as api
from nodgate_bot.console.app import PAGES
from nodgate_bot.platforms.feishu.buttons import Verb as FeishuVerb
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.slack.listeners import Listeners
from nodgate_bot.platforms.wecom import commands as wecom_commands
from nodgate_bot.platforms.wecom.buttons import Key, Verb
from nodgate_engine.records import parse
from nodgate_engine.services import admission
from nodgate_engine.store import tables
from tests.scenarios.console.kit import signed_in
from tests.scenarios.feishu import card_kit
from tests.scenarios.integrations import kit as systems
from tests.scenarios.mcp.test_workflows import served
from tests.scenarios.teams.company import MARK, NAMES, PAY_PEOPLE, Company, slack_id
from tests.scenarios.teams.probes import NOT_PROBED, PROBES
from tests.support.rig import PEOPLE, eventually, merge_config

either_team = pytest.mark.parametrize("team", [f"{MARK}-team", ""], ids=["named", "unnamed"])

_MOST_POWERFUL = ("payadmin", "bob", "pay-ivy")

# What anyone's visit leaves behind, whatever comes of it.
_TRACES = {"windows", "audit", "audit_head", "sign_in_trips", "accounts", "directory_names", "nonces", "note_drafts"}
_TRACES |= {"work", "floods"}  # these move with the clock
_TRACE_ENTRIES = re.compile(r"console\.signed_in|.*\.(refused|downloaded)")


async def company_of(rig, team=f"{MARK}-team", only=None, **changes):
    company = await Company(rig, team).open(**changes)
    await company.plant(only)
    return company


async def everything_stored(rig):
    await rig.settle()
    kept = [table for name, table in tables.metadata.tables.items() if name not in _TRACES]
    stored = await rig.engine.store.read(lambda tx: {table.name: tx.rows(select(table)) for table in kept})
    stored["switches"] = [each for each in stored["switches"] if each["name"] != admission._LAST_USED]
    return stored | {"audit": [each for each in await rig.audit() if not _TRACE_ENTRIES.fullmatch(each["kind"])]}


async def _changes_audited(rig):
    kinds = await rig.rows(select(tables.audit.c.kind))
    return sum(not _TRACE_ENTRIES.fullmatch(row["kind"]) for row in kinds)


def differing(before, after):
    return [name for name in before if before[name] != after[name]]


# The API and the console


@dataclass
class Reply:
    status: int
    text: str
    sent: str

    @property
    def words(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.text)).split())


class Client:
    """Sends probes with a key, or as someone who is signed in."""

    def __init__(self, rig):
        self._rig = rig
        self._browsers = {}

    async def sign_in(self, people):
        self._browsers |= {name: await signed_in(self._rig, name) for name in people}
        return self

    async def send(self, route, probe, subjects, who):
        sent = _filled(json.dumps([probe.path, probe.body]), subjects)
        path, body = json.loads(sent)
        if is_page(route):
            browser = self._browsers[who]
            options = {"headers": {"Cookie": f"nodgate={browser.cookie}"}}
            options |= {} if body is None else {"data": body | {"csrf": await browser.csrf()}}
        else:
            options = {"headers": {"Authorization": f"Bearer {self._rig.key(who)}"}, "json": body}
        async with self._rig.http.request(
            route.split()[0], self._rig.url + path, allow_redirects=False, **options
        ) as got:
            text = (await got.read()).decode(errors="replace")
            return Reply(got.status, f"{got.headers.get('Location', '')} {text}", sent)


def is_page(route):
    return " /console" in route


def _filled(template, subjects):
    return re.sub(r"\{(\w+)\}", lambda found: subjects[found[1]], template)


def _every_probe():
    return [(route, probe) for route, probes in PROBES.items() for probe in probes]


def _subjects_of(probe):
    return re.findall(r"\{(\w+)\}", json.dumps([probe.path, probe.body]))


def _without(subjects, probe, text):
    for name in _subjects_of(probe):
        text = text.replace(subjects[name], "") if subjects[name] else text
    return text


async def test_every_route_has_a_rule(lite, monkeypatch):
    built = []
    build = api.build
    monkeypatch.setattr(api, "build", lambda *given: built.append(build(*given)) or built[0])
    await lite.start()

    served_routes = {f"{each.method} {each.resource.canonical}" for each in built[0].router.routes()}
    # A GET of a form's address only redirects to the page that holds the form.
    posted = {page.path for page in PAGES} - {page.path for page in PAGES if page.method == "GET"}
    reloads = {f"GET /console{path}" for path in posted}
    routes = {each for each in served_routes - reloads if not each.startswith("HEAD ")}

    assert routes == {*PROBES, *(route for each in NOT_PROBED.values() for route in each)}


@either_team
async def test_no_route_shows_an_outsider_anything_or_lets_them_change_it(lite, team):
    company = await company_of(lite, team)
    client = await Client(lite).sign_in(["ivy", *company.people])
    real, made_up = company.subjects, company.made_up()
    before = await everything_stored(lite)
    faults = []
    shut = set()  # a page that their roles do not open at all is tried once

    for route, probe in _every_probe():
        for who in company.people if is_page(route) else company.keys:
            if (route, who) in shut:
                continue
            reply = await client.send(route, probe, real, who)
            if is_page(route) and reply.status == 403 and not _subjects_of(probe):
                shut.add((route, who))
            if leaked := company.secrets_in(reply.text) - company.secrets_in(reply.sent):
                faults.append(f"{who} reads {sorted(leaked)[:3]} in {route}: {probe.path}")
            if reply.status >= 500:
                faults.append(f"{who} gets {reply.status} from {route}")
            if who in _MOST_POWERFUL and any(real[name] for name in _subjects_of(probe)):
                twin = await client.send(route, probe, made_up, who)
                is_worded_alike = _without(real, probe, reply.words) == _without(made_up, probe, twin.words)
                if reply.status != twin.status or (reply.status >= 400 and not is_worded_alike):
                    faults.append(f"{who} can tell that it exists by {route}: {reply.status} and {twin.status}")

    assert faults == [], "\n".join(faults)
    assert differing(before, await everything_stored(lite)) == []


async def test_no_list_or_count_of_an_outsiders_moves_when_the_team_works(lite):
    company = await Company(lite, f"{MARK}-team").open()
    people, keys = ["payadmin", "lina"], ["pay-ivy", "plain-ivy"]
    client = await Client(lite).sign_in(people)
    lists = [(route, probe) for route, probe in _every_probe() if route.startswith("GET") and not _subjects_of(probe)]
    lists = [(route, probe) for route, probe in lists if not route.endswith(".csv")]  # a download is audited

    async def everything_shown():
        return {
            f"{who} {probe.path}": _timeless((await client.send(route, probe, {}, who)).words)
            for route, probe in lists
            for who in (people if is_page(route) else keys)
        }

    for key in keys:  # a page says when each was last used
        await lite.call("GET", "/api/workflows", key=key)
    before = await everything_shown()
    await company.plant()
    after = await everything_shown()

    assert {name: set(after[name].split()) ^ set(before[name].split()) for name in differing(before, after)} == {}


def _timeless(words):
    return re.sub(r"\d\d:\d\d(:\d\d)?", "", words)


async def test_each_probe_works_for_an_insider(lite):
    company = await company_of(lite)
    client = await Client(lite).sign_in(["ivy", "ann"])
    missed = []

    for route, probe in _every_probe():
        if probe.insider is None:
            continue
        is_read = route.startswith("GET") or "}x/" in probe.path
        before = None if is_read else await _changes_audited(lite)
        reply = await client.send(route, probe, company.subjects, probe.insider if is_page(route) else NAMES["key"])
        if probe.shows:
            has_worked = reply.status == 200 and probe.shows in reply.text
        elif is_read:
            has_worked = company.secrets_in(reply.text) - company.secrets_in(reply.sent)
        else:
            has_worked = reply.status < 400 and await _changes_audited(lite) > before
            await company.plant(_subjects_of(probe))
        if not has_worked:
            missed.append(f"{route}: {probe.path} gave {reply.status} {reply.words[-200:]}")

    assert missed == [], "\n".join(missed)


async def test_another_teams_outside_system_cannot_answer(lite):
    company = await company_of(lite, only=["run"])

    async def answer(subjects, system, secret):
        request = {"id": subjects["request"], "fingerprint": subjects["fingerprint"]}
        sign = partial(hmac.digest, secret.encode(), digest="sha256")
        return await systems.send(lite, *systems.signed(lite, request, system=system, sign=sign, actor="E-ivy"))

    outsiders = [await answer(each, "erp", systems.OA_SECRET[::-1]) for each in (company.subjects, company.made_up())]

    assert outsiders == [(404, None), (404, None)]
    assert await answer(company.subjects, "oa", systems.OA_SECRET) == (200, "approved")


# Chat. An outsider presses a button of their own team's, into which they have put what the secret team's card holds.

SLACK_BUTTONS = ("approve", "reject", "respond", "edit", "changes", "details", "show", "start")
SLACK_FORMS = ("respond", "edit", "changes", "start")
SLACK_COMMANDS = ("", "start", f"start {NAMES['workflow']}")
FEISHU_BUTTONS = ("approve", "reject", "changes", "edit")
WECOM_COMMANDS = ("approvals", "approvals 1", "start", "anything else")


def test_every_chat_action_has_a_rule():
    listened = set()

    def recorder(kind):
        def listen(pattern):
            names = getattr(pattern, "pattern", pattern).strip("^($)").split("|")
            listened.update((kind, name) for name in names)
            return lambda handler: None

        return listen

    kinds = {kind: recorder(kind) for kind in ("action", "view", "command", "event")}
    Listeners(None, None, None, None, None, "").register(SimpleNamespace(**kinds))
    patterns = [each for each in vars(wecom_commands).values() if isinstance(each, re.Pattern)]

    assert set(PLATFORMS) == {"slack", "wecom", "feishu"}
    assert set(get_args(FeishuVerb)) == {*FEISHU_BUTTONS, "respond"}  # which is handled as `approve` is
    assert listened == {
        *(("action", name) for name in SLACK_BUTTONS),
        *(("view", name) for name in SLACK_FORMS),
        *(("action", "open"), ("command", ".*"), ("event", "app_home_opened")),  # `open` is a link, and does nothing
    }
    assert [each for each in patterns if not any(map(each.fullmatch, WECOM_COMMANDS))] == []


class InSlack:
    """Each way to act on the secret team in Slack."""

    def __init__(self, company):
        self._company = company
        self._slack = company.rig.slack

    def attempts(self):
        return {
            **{f"tap {name}": partial(self._tap, name) for name in SLACK_BUTTONS},
            **{f"submit {name}": partial(self._submit, name) for name in SLACK_FORMS},
            **{f"command {text}": partial(self._command, text) for text in SLACK_COMMANDS},
            "home": self._open_home,
        }

    def shown_to(self, who):
        user = slack_id(who)
        slack = self._slack
        surfaces = [*slack.messages(user), *slack.private(user), slack.modal(user), slack.homes.get(user)]
        return [json.dumps(each.blocks) for each in surfaces if each]

    async def _tap(self, name, who):
        subjects = self._company.subjects
        card = next(each for each in self._slack.messages("C0ZQ7") if subjects["request"] in json.dumps(each.blocks))
        held = {name: button.get("value") for name, button in card.buttons.items()}
        others = {
            "details": parse(held["approve"]).delivery_id,
            "show": subjects["request"],
            "start": NAMES["workflow"],
        }
        value = (held | others).get(name, held["edit"])
        payload = self._slack.tap_payload(
            slack_id(who), card if who == "ivy" else self._slack.messages("C0OPS")[0], "approve"
        )
        payload["actions"][0] |= {"action_id": name, "value": value}
        return await self._slack.send(payload)

    async def _submit(self, name, who):
        """Ivy's own form, filled in and sent by them."""
        await self._tap(name, "ivy")
        fields = self._slack.modal("U0IVY").inputs
        texts = [each for each in fields if fields[each]["element"]["type"] == "plain_text_input"]
        choices = {
            each: block["element"]["options"][0]["value"]
            for each, block in fields.items()
            if "options" in block["element"]
        }
        payload = self._slack.submit_payload("U0IVY", choices | dict.fromkeys(texts[:1], "changed"))
        self._slack.close_modals("U0IVY")
        return await self._slack.send(payload | {"user": payload["user"] | {"id": slack_id(who)}})

    async def _command(self, text, who):
        return await self._slack.command(slack_id(who), "/approvals", text)

    async def _open_home(self, who):
        self._slack.homes.pop(slack_id(who), None)
        reply = await self._slack.open_home(slack_id(who))
        await eventually(lambda: self._slack.homes.get(slack_id(who)))
        return reply


class InWeCom:
    """The same in WeCom, where a card can be forwarded to anyone."""

    def __init__(self, company):
        self._company = company
        self._wecom = company.rig.wecom

    def attempts(self):
        return {
            **{f"tap {verb}": partial(self._tap, verb) for verb in get_args(Verb)},
            **{f"say {text}": partial(self._say, text) for text in WECOM_COMMANDS},
        }

    def shown_to(self, who):
        return [each.visible_text for each in self._wecom.inbox(_wecom_id(who))]

    async def _tap(self, verb, who):
        company = self._company
        card = next(each for each in self._wecom.cards("Ivy") if company.subjects["request"] in (each.task_id or ""))
        keys = [Key.read(each["key"]) for each in card.buttons]
        token = next(each.token for each in keys if (each.verb == "vote") == (verb in ("vote", "send")) and each.token)
        draft = ""
        if verb == "refresh":  # which draws only a card that can no longer be approved
            card = next(
                each for each in self._wecom.cards("Ivy") if company.subjects["started_request"] in each.task_id
            )
        if verb in ("send", "back", "drop"):  # these go with a note that Ivy has typed
            form_token = next(each.token for each in keys if each.verb != "vote" and each.token)
            await self._wecom.tap("Ivy", card, key=str(Key("note", "", form_token)))
            await self._wecom.say("Ivy", "zq7-note")
            draft = (await company.rig.engine.chats.note(company.in_chat("wecom", "Ivy"), "app")).id
        event = self._wecom.tap_xml(_wecom_id(who), card, key=str(Key(verb, draft, token)))
        reply = await self._wecom.post(self._wecom.envelope(event))
        return SimpleNamespace(body=self._wecom.decrypt(reply.body) if reply.body else "")

    async def _say(self, text, who):
        earlier = len(self.shown_to(who))
        reply = await self._wecom.say(_wecom_id(who), text)
        await eventually(lambda: self.shown_to(who)[earlier:])
        return reply


class InFeishu:
    """The same in Feishu, where a button may come with its token or with only its name."""

    def __init__(self, company):
        self._company = company
        self._feishu = company.rig.feishu

    @staticmethod
    def settings(rig):
        people = {name: {"feishu": f"ou_{name}"} for name in ("ivy", *PAY_PEOPLE)}
        notify = {"zq7-board": {"notify": ["feishu:oc_zq7", "feishu:approvers"]}, "pay": {"notify": ["feishu:oc_ops"]}}
        rig.feishu.add_chat("oc_zq7", "zq7-chat")
        return merge_config(rig.feishu_config(http=True), {"people": people, "policies": notify})

    def attempts(self):
        ways = product(FEISHU_BUTTONS, (True, False))
        return {f"{verb} {has_value}": partial(self._tap, verb, has_value) for verb, has_value in ways}

    def shown_to(self, who):
        cards = [json.dumps(each.content) for each in self._feishu.messages(f"ou_{who}")]
        return [*cards, *self._feishu.toasts[f"ou_{who}"]]

    async def _tap(self, verb, has_value, who):
        rig = self._company.rig
        request = self._company.subjects["request"]
        await rig.pass_time(4)  # a card with a file takes several messages, which are paced
        place = "ou_ivy" if verb == "edit" else "oc_zq7"
        card = next(each for each in self._feishu.cards(place) if request in str(each.card))
        self._feishu.submits_value = has_value
        box = list(card_kit.controls(card))[-1 if verb == "edit" else 0]
        event = card_kit.tap_event(rig, who, card, verb, {box: "changed"})
        if who != "ivy":
            event["event"]["context"]["open_message_id"] = self._feishu.cards("oc_ops")[0].message_id
        return (await self._feishu.deliver(event)).reply


def _wecom_id(person):
    return PEOPLE[person][1] if person in PEOPLE else person.title()


async def _read_after(company, chat, attempt, who):
    """The team's secrets in all that the attempt has newly shown them."""
    before = chat.shown_to(who)
    reply = await attempt(who)
    await company.rig.settle()
    return company.secrets_in(
        " ".join([reply.body, *chat.shown_to(who)[len(before) :], *set(chat.shown_to(who)) - set(before)])
    )


either_chat = pytest.mark.parametrize("way", [InSlack, InWeCom, InFeishu])


async def company_in(rig, way):
    changes = way.settings(rig) if way is InFeishu else {}
    return await company_of(rig, only=["run", "started"], **changes)


@either_chat
async def test_no_chat_action_shows_an_outsider_anything_or_lets_them_change_it(lite, way):
    company = await company_in(lite, way)
    await lite.run("pay-refund", key="pay-ann")
    chat = way(company)
    before = await everything_stored(lite)
    leaks = []

    for name, attempt in chat.attempts().items():
        for who in company.people:
            # A refusal may repeat the id that they sent.
            if read := await _read_after(company, chat, attempt, who) - {NAMES["workflow"]}:
                leaks.append((who, name, read))

    after = await everything_stored(lite)
    await lite.stop()  # which waits for the answers that are still on their way
    shown = " ".join(text for who in company.people for text in chat.shown_to(who))
    assert (leaks, company.secrets_in(shown) - {NAMES["workflow"]}) == ([], set())
    assert differing(_without_others_cards(before, company), _without_others_cards(after, company)) == []


def _without_others_cards(stored, company):
    """An outsider may have a card of their own team's sent again."""
    cards = [each for each in stored["deliveries"] if company.secrets_in(each["request_id"])]
    entries = [each for each in stored["audit"] if company.secrets_in(repr(each))]
    return stored | {"deliveries": cards, "audit": entries}


@either_chat
async def test_each_chat_action_works_for_an_insider(lite, way):
    company = await company_in(lite, way)
    chat = way(company)
    missed = []

    for name, attempt in chat.attempts().items():
        before = await everything_stored(lite)
        read = await _read_after(company, chat, attempt, "ivy")
        if differing(before, await everything_stored(lite)):
            await company.plant(["run"])
        elif not read:
            missed.append(name)

    assert missed == [], missed


# MCP, which serves with one key


async def _through_mcp(company, key):
    """What the list of tools, and a call of each, gives the holder of this key."""
    run = company.subjects["run"]
    calls = {
        NAMES["workflow"]: {},
        "nodgate_status": {"run": run},
        "nodgate_revise": {"run": run, "inputs": {"text": "changed"}},
    }
    async with served(company.rig, wait=0.01, key=key) as client:
        tools = (await client.list_tools()).tools
        assert {each.name for each in tools} <= {*calls, "pay-refund", "report"}, "a tool has no rule"
        results = {name: await client.call_tool(name, arguments) for name, arguments in calls.items()}
    said = {name: each.model_dump_json().replace(run, "") for name, each in results.items()}
    return {name: company.secrets_in(text) for name, text in (said | {"list": repr(tools)}).items()}


async def test_no_mcp_tool_shows_an_outsider_anything_and_each_works_for_an_insider(lite):
    company = await company_of(lite, only=["run"])
    await lite.call(
        "POST",
        f"/api/workflows/executions/{company.subjects['run']}/request-changes",
        {"note": "zq7-note"},
        key=NAMES["key"],
    )
    before = await everything_stored(lite)

    outsiders = {key: await _through_mcp(company, key) for key in company.keys}
    changed = differing(before, await everything_stored(lite))
    insider = await _through_mcp(company, NAMES["key"])

    assert (changed, [(key, found) for key, found in outsiders.items() if any(found.values())]) == ([], [])
    assert (bool(insider["list"]), bool(insider["nodgate_status"])) == (True, True)
    assert (len(await lite.audit("run.started")), len(await lite.audit("request.amended"))) == (2, 1)
