"""`nodgate demo --config`, on the files in `own/`, through the requests that its page makes."""

import json
import re
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
import typer

from nodgate_bot.cli.demo import demo
from nodgate_bot.console.visit import COOKIE
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.sandbox.demo import site
from nodgate_bot.sandbox.demo.calls import calls_of
from nodgate_bot.sandbox.demo.own_stage import staged_from
from nodgate_bot.sandbox.demo.site import published
from nodgate_bot.sandbox.demo.translation import Translation
from nodgate_bot.sandbox.registry import ADAPTERS
from nodgate_engine.errors import Invalid
from nodgate_engine.workflow.catalog import load_file
from tests.support.paths import ROOT
from tests.support.rig import eventually

OWN = Path(__file__).with_name("own")
ORDER = {"connector": "shop", "call": "GET /orders/*", "body": '{"total": {"cents": 12900}}'}
RESTART = {"connector": "shop", "call": "POST /restarts"}
MEMBER = "slack:U0MEMBER1"


class Visitor:
    def __init__(self, stage, http):
        self.stage = stage
        self.http = http

    async def get(self, path, **query):
        async with self.http.get(path, params=query) as response:
            assert response.ok, await response.text()
            return await response.json()

    async def post(self, path, status=200, **body):
        async with self.http.post(path, json=body) as response:
            assert response.status == status, await response.text()
            return await response.json()

    async def start(self, workflow, status=200, **options):
        fields = [["f.order", "A-1"]] if workflow == "refund" else []
        return await self.post("moves/start", status, workflow=workflow, fields=fields, options=options)

    async def approve_in_slack(self, person):
        async def card():
            chats = (await self.get("state", person=person))["screens"]["slack"]["chats"]
            return next((each for chat in chats for each in chat["messages"] if '"approve"' in json.dumps(each)), None)

        await self.post("moves/slack-tap", person=person, message=(await eventually(card))["id"], action="approve")

    async def told(self, title):
        """The page's state, once its timeline has this line."""

        async def state():
            now = await self.get("state", person="ann")
            return now if title in [event["title"] for event in now["timeline"]] else None

        return await eventually(state)


@asynccontextmanager
async def visiting(file):
    async with (
        staged_from(file) as stage,
        published([stage], 0) as url,
        aiohttp.ClientSession(f"{url}en/", headers={"Origin": url.rstrip("/")}) as http,
    ):
        yield Visitor(stage, http)


@pytest.fixture
async def visitor():
    async with visiting(OWN / "nodgate.yml") as visitor:
        yield visitor


async def test_a_faulty_workflow_shows_its_faults_in_place_of_a_form(visitor):
    shown = await visitor.get("workflow", id="broken")

    assert shown.keys() == {"faults"}
    assert shown["faults"][0]["text"].startswith("broken.yaml:4: ")
    assert "has faults" in (await visitor.start("broken", 409))["message"]


async def test_a_bad_input_comes_back_as_text_beside_its_problem(visitor):
    answer = await visitor.post("moves/start", workflow="refund", fields=[["f.order", '"><i>']])

    assert 'id="f.order:error"' in answer["form"]
    assert "<i>" not in answer["form"]
    assert visitor.stage.latest_run is None


async def test_a_read_with_no_reply_is_pointed_out(visitor):
    await visitor.start("refund")

    (line,) = (await visitor.told("Run failed"))["ledger"]["lines"]
    assert (line["call"], line["status"], line["unanswered"]) == ("GET /orders/A-1", 404, True)


async def test_the_closest_reply_is_given_wherever_it_is_listed(visitor):
    exact = ORDER | {"call": "GET /orders/A-1", "body": '{"total": {"cents": 7}}'}
    await visitor.start("refund", replies=[ORDER, exact])

    state = await visitor.told("Waiting for an approver")
    assert [each["title"] for each in state["inbox"]] == ["Refund 7 cents for A-1?"]


@pytest.mark.parametrize(
    ("reply", "ending", "got"),
    [
        ({"status": 422}, "Run failed", [422]),
        ({"fault": "lose-reply"}, "A case is open for an operator", ["lose-reply"]),
        ({"fault": "down", "once": True}, "Run succeeded", ["down", 200]),
    ],
)
async def test_a_reply_that_is_set_while_the_run_waits_meets_its_write(visitor, reply, ending, got):
    await visitor.start("restart")
    await visitor.post("settings/replies", replies=[RESTART | reply])
    await visitor.approve_in_slack(MEMBER)

    async def ended():
        await visitor.post("settings/skip", seconds=1)  # past the pause before a retry
        state = await visitor.get("state", person="ann")
        return state if state["timeline"][-1]["title"] == ending else None

    assert [line["fault"] or line["status"] for line in (await eventually(ended))["ledger"]["lines"]] == got


async def test_a_bad_reply_is_refused_with_its_fix(visitor):
    for change, advice in [
        ({"body": "{cents: 1}"}, "is not JSON"),
        ({"call": "/orders"}, "such as `GET /orders/*`"),
        ({"status": 0}, "from 200 to 599"),
        ({"connector": "shp"}, "did you mean `shop`"),
    ]:
        assert advice in (await visitor.start("refund", 400, replies=[ORDER | change]))["message"]
    assert visitor.stage.latest_run is None


async def test_someone_put_in_a_group_is_asked_though_its_members_were_looked_up_before(visitor):
    await visitor.start("restart")
    await visitor.approve_in_slack(MEMBER)
    await visitor.told("Run succeeded")

    await visitor.start("restart", members={"slack-group:S0ONCALL": ["dee"]})
    await visitor.approve_in_slack("dee")
    await visitor.told("Approved by dee")


async def test_whoever_it_is_asked_for_is_its_requester(visitor):
    await visitor.start("restart", requester="dee", members={"slack-group:S0ONCALL": ["ann", "dee"]})

    (request,) = (await visitor.stage.execution(visitor.stage.latest_run))["requests"]
    assert request["names"]["requesters"] == ["dee"]


async def test_a_call_between_two_gates_is_told_between_them(visitor):
    await visitor.start("two-gates")
    await visitor.approve_in_slack(MEMBER)
    await visitor.told("Sent")

    async def titles():
        found = [event["title"] for event in (await visitor.get("state", person="ann"))["timeline"]]
        return found if found[-1] == "Waiting for an approver" else None

    assert (await eventually(titles))[-3:] == ["Sent", "Action frozen", "Waiting for an approver"]


async def test_skipping_ahead_reaches_a_deadline(visitor):
    await visitor.start("restart")
    await visitor.post("settings/skip", seconds=3600)

    assert (await visitor.told("Request expired"))["ledger"]["lines"] == []


async def test_someone_with_no_account_cannot_tap(visitor):
    refusal = await visitor.post("moves/slack-tap", 409, person="cy", message="1", action="approve")
    assert "no account here" in refusal["message"]


async def test_picking_someone_unlisted_signs_the_last_person_out(visitor):
    async with visitor.http.post("sign-in", params={"person": MEMBER}) as response:
        assert response.cookies[COOKIE]["max-age"] == "0"


async def test_with_no_platform_a_request_waits_in_the_console_and_no_file_is_left(tmp_path):
    shutil.copytree(OWN / "workflows", tmp_path / "workflows")
    settings = {
        "people": {"ann": {}},
        "policies": {"default": {"approvers": ["ann"]}, "on-call": {"approvers": ["ann"]}},
        "connectors": {"shop": {"url": "${OWN_SHOP_URL}"}},
    }
    (tmp_path / "nodgate.yml").write_text(json.dumps(settings))
    before = set(tmp_path.rglob("*"))
    async with visiting(tmp_path / "nodgate.yml") as visitor:
        assert (await visitor.get("setup"))["platforms"] == []
        await visitor.start("restart")
        state = await visitor.told("Waiting for an approver")

    assert [each["title"] for each in state["inbox"]] == ["Restart the shop?"]
    assert set(tmp_path.rglob("*")) == before


async def test_a_private_feishu_card_is_seen_and_tapped_only_by_its_reader(tmp_path):
    shutil.copytree(OWN / "workflows", tmp_path / "workflows")
    policy = {"approvers": ["ann"], "notify": ["feishu:approvers"]}
    settings = {
        "feishu": {"app_id": "cli_own", "app_secret": "${OWN_SECRET}", "api_url": "https://feishu.corp.invalid"},
        "people": {"ann": {"feishu": "ou_ann"}, "bo": {"feishu": "ou_bo"}},
        "policies": {"default": policy, "on-call": policy},
        "connectors": {"shop": {"url": "${OWN_SHOP_URL}"}},
    }
    (tmp_path / "nodgate.yml").write_text(json.dumps(settings))
    async with visiting(tmp_path / "nodgate.yml") as visitor:

        async def messages(person):
            (chat,) = (await visitor.get("state", person=person))["screens"]["feishu"]["chats"]
            return chat["messages"]

        await visitor.start("restart")
        (card,) = await eventually(lambda: messages("ann"))
        tap = {"message": card["id"], "button": "同意"}

        assert await messages("bo") == []
        await visitor.post("moves/feishu-tap", 400, person="bo", **tap)
        assert (await visitor.post("moves/feishu-tap", person="ann", **tap))["tone"] == "success"
        await visitor.told("Run succeeded")


async def test_a_configuration_with_no_workflow_is_refused(tmp_path):
    shutil.copy(OWN / "nodgate.yml", tmp_path)
    (tmp_path / "workflows").mkdir()
    with pytest.raises(Invalid, match="there is no workflow in"):
        async with staged_from(tmp_path / "nodgate.yml"):
            pass


def test_each_guessed_body_has_what_the_workflow_reads_from_it():
    saga = load_file(ROOT / "examples" / "workflows" / "order-fulfilment.yaml")

    bodies = {each.call: each.body for each in calls_of(saga.id, {saga.id: saga})}

    assert bodies["GET /orders/*"] == {"cents": 1}
    assert bodies["POST /charges"] == {"id": 1}
    assert bodies["GET /charges/by-key/*"] == {"id": 1, "state": 1}
    assert bodies["DELETE /reservations/*"] == {}


def test_the_page_has_every_text_in_chinese():
    page = Path(site.__file__).with_name("page")
    scripts = "".join(path.read_text(encoding="utf-8") for path in page.glob("*.js"))
    markup = (page / "index.html").read_text(encoding="utf-8").partition("<noscript>")[0]
    wanted = re.findall(r'(?:say\(|field\(|label: )"([^"]+)"', scripts)
    wanted += re.findall(r'(?:aria-label|placeholder|data-empty)="([^"]+)"', markup)
    wanted += [text.strip() for text in re.findall(r">([^<]*[a-z][^<]*)<", markup)]
    for name, adapter in ADAPTERS.items():
        wanted += [adapter.window.own_chat, adapter.window.when_empty, f"in {PLATFORMS[name].label}"]

    assert len(wanted) > 60
    assert set(wanted) - Translation("zh").texts.keys() == {"nodgate", "Agent"}


def test_auto_is_refused_with_a_configuration():
    with pytest.raises(typer.BadParameter, match="only the built-in example"):
        demo(config=OWN / "nodgate.yml", auto=True)
