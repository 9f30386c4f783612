"""An installation of 0.1.0, stopped in the middle of its work.

`first_release/` is what that release's own `nodgate serve` (ef44310) stored and posted, set up by its `init` and
running its example workflows. Like the folders in `released/`, it is never edited or recorded again.
"""

import json
from pathlib import Path
from typing import NamedTuple

from nodgate_bot.sandbox import slack
from nodgate_bot.sandbox.wecom import company, robot
from tests.scenarios.failures.kit import obeyed, open_cases
from tests.support.rig import eventually
from tests.upgrades.test_upgrades import lay_down

FOLDER = Path(__file__).with_name("first_release")
FACTS = json.loads((FOLDER / "facts.json").read_text(encoding="utf-8"))
GROUP = "wrOps"


class Cards(NamedTuple):
    in_slack: slack.Message
    app: company.Message | None = None
    in_group: robot.RobotMessage | None = None


def put_back(rig, posted):
    """One request's cards, where they were."""
    in_slack = rig.slack.publish(slack.Message(**posted["slack"]))
    if "app" not in posted:
        return Cards(in_slack)
    wecom = rig.wecom
    card = posted["app"]["card"]
    by_app = wecom.receive(company.Message(card["task_id"], "Bob", "template_card", "", card, card["task_id"]))
    delivery = wecom.deliveries[by_app.msgid] = company.Delivery(by_app.msgid, rig.clock(), card, {"bob": by_app})
    while wecom.new_id("rc_") < posted["app"]["edit_code"]:
        pass  # so that the simulator does not issue this code again
    wecom.response_codes[posted["app"]["edit_code"]] = company.ResponseCode(delivery, rig.clock())
    card = posted["robot"]
    by_robot = robot.RobotMessage(card["task_id"], GROUP, "template_card", "", card, card["task_id"], in_group=True)
    wecom.robot.chats.by_id[robot.GROUP, GROUP].append(by_robot)
    return Cards(in_slack, by_app, by_robot)


async def upgrade(rig, setenv):
    """Start today's code on that database, with the same people, policies and connectors."""
    await lay_down(FOLDER, rig, schema="0001")
    rig.clock.ahead = FACTS["recorded_at"] - rig.clock() + 60
    bot = rig.wecom.robot
    bot.meet(group=GROUP)
    cards = {name: put_back(rig, posted) for name, posted in FACTS["cards"].items()}
    for name, value in (FACTS["environment"] | {"http_proxy": rig.other.url, "no_proxy": "127.0.0.1"}).items():
        setenv(name, value)
    readers = {name: rig.config["api_keys"][name] for name in ("bob", "monitor")}
    rig.config |= FACTS["config"]
    await rig.start(api_keys=readers, wecom={"robot": {"bot_id": bot.bot_id, "secret": bot.secret, "url": bot.url}})
    await eventually(lambda: bot.connected)
    return cards


async def test_the_first_releases_runs_cards_and_case_finish_their_work(rig, monkeypatch):
    rig.other.answer("/webhook/send", {"errcode": 0})
    rig.other.answer("/hosts/web-1", {"role": "web"})
    for path in ("/orders/A1", "/orders/A2", "/reservations", "/charges", "/shipments"):
        rig.other.answer(path, {"id": "new", "cents": 4200})
    cards = await upgrade(rig, monkeypatch.setenv)

    await rig.slack.tap("U0ANN", cards["hello"].in_slack, "approve")
    await rig.slack.tap("U0BOB", cards["noted"].in_slack, "respond")
    await eventually(lambda: rig.slack.modal("U0BOB"))
    await rig.slack.submit("U0BOB", {"approved": "true", "notes": "看过了"})
    await rig.wecom.tap("Bob", cards["app"].app, 0)
    await rig.wecom.tap("Bob", cards["refused"].app, 1)
    await rig.wecom.tap("Bob", cards["form"].app, selected="1")
    await rig.wecom.tap("Bob", cards["half"].app, 0)  # Ann's vote, the first of two, is from before the upgrade
    await rig.wecom.robot.tap("Bob", cards["robot"].in_group, 0)
    (case,) = await open_cases(rig)
    await obeyed(rig, case, "resolve", outcome="succeeded", evidence="Ticket 7", result={"id": "c1"})
    runs = {name: await rig.finished(run) for name, run in FACTS["runs"].items()}
    await rig.pass_time(5)

    outcomes = {name: run["outcome"] for name, run in runs.items()}
    assert outcomes == dict.fromkeys(runs, "succeeded") | {"refused": "rejected"}
    assert {len(run["requests"]) for run in runs.values()} == {1}, "somebody was asked again"
    assert runs["form"]["outputs"] == {"queue": "security", "decided_by": "bob"}
    assert (case["id"], await open_cases(rig)) == (FACTS["case"], [])
    calls = [each for each in rig.other.writes if not each.path.endswith("/send")]
    assert sorted((each.path.rpartition("/")[2], each.body and each.json["order"]) for each in calls) == [
        ("charges", "A2"),
        ("isolate", b""),
        ("reservations", "A2"),
        ("shipments", "A1"),
        ("shipments", "A2"),
    ]
    assert sorted(each.json["text"]["content"] for each in rig.other.writes if each not in calls) == [
        "Order A1 has shipped.",
        "Order A2 has shipped.",
        "Plums fell.\n\nApproved by bob\nNote: ",
        "web-1 is isolated. Approved by bob.",
        "本周 pears rose 4%.\n\nApproved by bob\nNote: 看过了",
    ]
    assert [name for name, each in cards.items() if "approve" in each.in_slack.buttons] == []
    assert [name for name, each in cards.items() if each.app and each.app.buttons] == []
