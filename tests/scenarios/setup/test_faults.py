"""For each set-up fault that the simulators can produce, doctor names the cause and the fix."""

import inspect
import json
import re
from dataclasses import asdict

import pytest
from yarl import URL

from nodgate_bot.sandbox.wecom.company import Tag
from tests.scenarios.setup.kit import examined, lines, sending, settle_on_a_port, use_robot, use_socket_mode
from tests.support.ports import free_port
from tests.support.rig import eventually

WRONG = "a-wrong-secret-0123456789"


def config(**changes):
    return lambda rig: rig.write_config(**changes)


def policy(**changes):
    return config(policies={"default": changes})


def change(target, **values):
    return lambda rig: [setattr(target(rig), name, value) for name, value in values.items()]


def slack(**values):
    return change(lambda rig: rig.slack, **values)


def wecom(**values):
    return change(lambda rig: rig.wecom, **values)


def channel(**values):
    return change(lambda rig: rig.slack.channels["C0OPS"], **values)


def bob(**values):
    return lambda rig: rig.slack.add_user("U0BOB", "bob", **values)


def lina(**values):
    return change(lambda rig: rig.wecom.users["LiNa"], **values)


def failing(platform, method, kind="error", **how):
    return lambda rig: getattr(rig, platform).faults.add(method, kind, None, **how)


def slack_hook(address):
    return lambda rig: rig.write_config(connectors={"hook": {"type": "slack-webhook", "url": address(rig.slack)}})


def serve(rig):
    return rig.start()


def nowhere(section, key):
    return lambda rig: rig.write_config(**{section: {key: f"http://127.0.0.1:{free_port()}/"}})


def closed_port(section, name, **settings):
    return lambda rig: rig.write_config(**{section: {name: {"url": f"http://127.0.0.1:{free_port()}/", **settings}}})


def other_by_https(rig):
    rig.write_config(connectors={"other": {"url": rig.other.url.replace("http:", "https:")}})


def workflow_of(*steps):
    source = json.dumps({"name": "w", "triggers": [{"type": "manual"}], "steps": steps})
    return lambda rig: rig.write_workflows(w=source)


def gate_in(channel):
    settings = {"message": "Go?", "channels": {"slack_api": {"channels": [channel]}}}
    return workflow_of({"name": "ask", "type": "waitForApproval", "with": settings})


def report_to(address):
    gate = {"name": "ask", "type": "waitForApproval", "with": {"message": "Go?"}}
    return workflow_of(gate, {"name": "post", "type": "chat.send", "with": {"to": [address], "markdown": "Hi"}})


async def another_program_connects(rig):
    headers = {"Authorization": f"Bearer {rig.slack.app_token}"}
    async with rig.http.post(f"{rig.slack.api_url}apps.connections.open", headers=headers) as opened:
        rig.other_program = await rig.http.ws_connect((await opened.json())["url"])


async def evict_the_robot(rig):
    await eventually(lambda: rig.wecom.robot.connected)
    await rig.wecom.robot.evict()


async def tap_in_slack(rig, user="U0ANN"):
    await rig.slack.tap(user, await rig.slack_card(), "approve")


async def tap_in_wecom(rig):
    await rig.wecom.tap("LiNa", await rig.wecom_card("LiNa"))


def send(rig):
    """The steps after this one happen while `--send` waits."""


ONLY_SLACK, ONLY_LINA = policy(notify=["slack:C0OPS"]), policy(approvers=["lina"], notify=["wecom:approvers"])
# fmt: off
FAULTS = {
    "broken config": ([config(timezon="UTC")], r"config: nodgate.yml:\d+: unknown key `timezon` => .*timezone"),
    "unset variable": ([config(slack={"bot_token": "${NO_SUCH}"})], r"config: .*NO_SUCH is not set => .*\.env"),
    "broken workflow": ([lambda rig: rig.write_workflows(bad="steps: [")], r"workflows: bad.yaml:\d+: .* => "),
    "no such folder": ([config(workflows="flows")], r"workflows: there is no folder .*flows => .*`workflows`"),
    "damaged database": ([lambda rig: (rig.folder / "nodgate.db").write_text("x" * 999)], r"database: .* => "),
    "database folder": ([config(database="sqlite:///nodgate.yml/a.db")], r"database: .*created.* => .*`database`"),
    "database down": ([lambda rig: rig.write_config(database=f"postgresql://u:{WRONG}@127.0.0.1:{free_port()}/n")],
                      r"database: .* => "),
    "clock": ([change(lambda rig: rig.clock, ahead=-400)], r"clock: .* (39\d|400) s behind Slack => .*NTP"),
    "bot token": ([config(slack={"bot_token": WRONG})], r"slack.token: .*invalid_auth.* => .*slack.bot_token"),
    "tokens swapped": ([lambda rig: rig.write_config(slack={"bot_token": rig.slack.app_token})],
                       r"slack.token: .*not_allowed_token_type.* => .*xoxb"),
    "token revoked": ([failing("slack", "auth.test", code="token_revoked")], r"token_revoked.* => .*slack.bot_token"),
    "slack unreachable": ([nowhere("slack", "api_url")], r"slack.token: .*did not answer.* => .*firewall"),
    "slack behind a bad proxy": ([failing("slack", "auth.test", "http", status=502)], r"did not answer.* => .*proxy"),
    "scope": ([lambda rig: rig.slack.scopes.remove("commands")], r"slack.scopes: .*lacks commands => .*reinstall"),
    "not in channel": ([channel(member=False)], r"C0OPS does not have the bot.* => .*/invite"),
    "private channel": ([channel(member=False, private=True)], r"C0OPS .*private.* => .*/invite"),
    "unknown channel": ([policy(notify=["slack:C0GONE"])], r"C0GONE does not exist.* => correct the id"),
    "archived channel": ([channel(archived=True)], r"C0OPS is archived => unarchive"),
    "unknown member": ([policy(approvers=["slack:U0WHO"])], r"U0WHO` \(policies.default\) is unknown.* => .*member id"),
    "deactivated": ([bob(deleted=True)], r"U0BOB` \(people.bob\) is deactivated.* => activate"),
    "guest": ([bob(guest=True)], r"U0BOB.* is a guest => .*full member"),
    "bot": ([bob(bot=True)], r"U0BOB.* is a bot => name a person"),
    "outsider": ([bob(team="T0OTHER")], r"U0BOB.* another organisation => .*your own"),
    "unknown group": ([policy(approvers=["slack-group:S0NO"])], r"S0NO.* does not exist.* => correct its id"),
    "group of guests": ([policy(approvers=["slack-group:S0G"]), lambda rig: rig.slack.add_user("U0G", "g", guest=True),
                         slack(groups={"S0G": ["U0G"]})], r"S0G.* no active full member => add one"),
    "app token": ([use_socket_mode, slack(app_token="xapp-new")], r"slack.socket: .*invalid_auth.* => .*app_token"),
    "app token's scope": ([use_socket_mode, slack(app_token_scopes=set())], r"missing_scope.* => .*connections:write"),
    "socket mode off": ([use_socket_mode, slack(socket_mode=False)], r"link_disabled.* => turn on Socket Mode"),
    "socket mode off, serving": ([use_socket_mode, slack(socket_mode=False), serve],
                                 r"gateway: .*slack_socket.* => turn on Socket Mode"),
    "another app's token": ([use_socket_mode, config(slack={"app_id": "A0ELSE"})], r"belongs to A0GATE => .*app_id"),
    "shared app": ([use_socket_mode, another_program_connects], r"another program is connected.* => stop it"),
    "slack webhook": ([slack_hook(lambda slack: slack.webhook_url("C0OPS") + "x")], r"hook: .*no_service.* => .*url"),
    "slack webhook's channel": ([slack_hook(lambda slack: slack.webhook_url("C0NO"))], r"channel_not_found.* => .*url"),
    "wecom webhook": ([wecom(webhooks={})], r"connectors.group: .*93000.* => .*connectors.group.url"),
    "corp id": ([config(wecom={"corp_id": "wwelse"})], r"wecom.credentials: .*40013.* => .*wecom.corp_id"),
    "app secret": ([config(wecom={"secret": WRONG})], r"wecom.credentials: .*40001.* => .*wecom.secret"),
    "address blocked": ([wecom(blocked_until=2**40)], r"wecom.credentials: .*limiting.* => .*for an hour"),
    "wecom unreachable": ([nowhere("wecom", "api_url")], r"wecom.credentials: .*did not answer.* => .*firewall"),
    "agent id": ([config(wecom={"agent_id": 7})], r"wecom.app: .*40056.* => .*wecom.agent_id"),
    "app suspended": ([failing("wecom", "user/get", code=50003)], r"wecom.app: .*50003.* => .*enabled"),
    "trusted ip": ([wecom(trusted_ip=False)], r"wecom.trusted_ip: .* => add 127.0.0.1 to the app's trusted IPs"),
    "no callback url": ([wecom(callback_url=None)], r"wecom.callback: .*no callback URL.* => .*/wecom/callback"),
    "out of sight": ([lina(visible=False)], r"LiNa.* visible range => .*可见范围"),
    "unknown userid": ([policy(approvers=["wecom:ghost"])], r"ghost.* unknown to WeCom.* => correct the userid"),
    "left the company": ([lina(status=5)], r"LiNa.* is deactivated.* => activate"),
    "unknown tag": ([policy(approvers=["wecom-tag:9"])], r"wecom-tag:9.* does not exist.* => correct its id"),
    "empty tag": ([policy(approvers=["wecom-tag:9"]), wecom(tags={9: Tag("t")})], r"tag:9.* no member.* => .*members"),
    "robot id": ([use_robot, config(wecom={"robot": {"bot_id": "x"}})], r"wecom.robot: .*93019.* => .*bot_id"),
    "robot secret": ([use_robot, config(wecom={"robot": {"secret": WRONG}})], r"853000.* => .*robot.secret"),
    "robot evicted": ([use_robot, serve, evict_the_robot], r"gateway: .*robot.* => .*any other program"),
    "public address dead": ([nowhere("server", "public_url"), serve], r"address: .*does not answer.* => .*proxy"),
    "public address elsewhere": ([lambda rig: rig.write_config(server={"public_url": rig.other.url}), serve],
                                 r"address: .*not this gateway.* => .*server.public_url"),
    "public address dead, not serving": ([nowhere("server", "public_url")], r"address: .*does not answer.* => .*proxy"),
    "port taken": ([lambda rig: rig.write_config(server={"port": URL(rig.other.url).port})],
                   r"gateway: cannot listen.* => .*server.port"),
    "callback left over": ([lambda rig: rig.write_config(wecom={"robot": {"bot_id": "b", "secret": WRONG,
                                                                          "url": rig.wecom.robot.url}})],
                           r"wecom.callback: .*need a public address => .*remove `wecom.token`"),
    "connector down": ([closed_port("connectors", "shop")], r"connectors.shop: .*no connection.* => .*shop.url"),
    "connector without TLS": ([other_by_https], r"connectors.other: .*no connection.*SSL"),
    "receiver down": ([closed_port("receivers", "siem", secret="whsec_" + "a" * 32)], r"siem: .*no connection"),
    "team's channel": ([config(teams={"hr": {"workflows": ["hr-*"], "notify": ["slack:C0GONE"]}})], r"C0GONE does not"),
    "report's channel": ([report_to("slack:C0GONE")], r"slack.channels: C0GONE does not exist"),
    "report's department": ([report_to("wecom-department:9")], r"department:9` \(a workflow\) does not exist"),
    "gate's channel": ([gate_in("C0GONE")], r"slack.channels: C0GONE does not exist"),
    "starters' group": ([config(starters={"*": ["slack-group:S0NO"]})], r"S0NO` \(starters\) does not exist"),
    "unknown department": ([policy(approvers=["wecom-department:9"])], r"department:9.* does not exist"),
    "group below quorum": ([policy(approvers=["slack-group:S0G"], quorum=2), slack(groups={"S0G": ["U0ANN"]})],
                           r"policies.default: .*too few active members.* => .*`quorum`"),
    "no way to answer": ([config(people={"zed": {"roles": []}}), policy(approvers=["zed"])],
                         r"policies.default: zed can neither .* cannot be met => .*`password_hash`"),
    "key cannot be made": ([config(signing_keys=None, database="sqlite:///nodgate.yml/a.db")],
                           r"folders: .*nodgate.key => set `signing_keys`"),
    "port of another gateway": ([serve, config(signing_keys=[WRONG])], r"gateway.keys: .*other keys => .*server.port"),
    "slack secret changed": ([serve, config(slack={"signing_secret": WRONG})], r"slack.callback: .*401.* => restart"),
    "wecom token changed": ([serve, config(wecom={"token": WRONG})], r"wecom.callback: .*403.* => restart"),
    "signing secret": ([config(slack={"signing_secret": WRONG}), send, tap_in_slack],
                       r"send: .*signature => .*slack.signing_secret"),
    "app id": ([config(slack={"app_id": "A0ELSE"}), send, tap_in_slack], r"send: .*another workspace.* => .*app_id"),
    "request url": ([lambda rig: setattr(rig.slack, "request_url", rig.other.url), send, tap_in_slack],
                    r"send: no answer arrived.* => .*callback address"),
    "callback token": ([config(wecom={"token": WRONG}), send, tap_in_wecom], r"send: .*signature => .*wecom.token"),
    "aes key": ([config(wecom={"encoding_aes_key": "b" * 43}), send, tap_in_wecom],
                r"send: .*refused.* => .*wecom.(encoding_aes_key|corp_id)"),
    "tap by a stranger": ([send, lambda rig: tap_in_slack(rig, "U0EVE")], r"U0EVE .*not-approver.* => .*`people`"),
    "no licence": ([ONLY_LINA, lina(licensed=False), send], r"send: no card reached wecom:LiNa.* => .*licence"),
    "unknown group chat": ([use_robot, policy(notify=["wecom-chat:wr1"]), send], r"wecom-chat:wr1.* => .*@-mention it"),
    "robot unmet": ([use_robot, ONLY_LINA, send], r"send: no card reached wecom:LiNa.* => .*send the robot a message"),
    "messages tab": ([ONLY_SLACK, failing("slack", "chat.postMessage", code="messages_tab_disabled"), send],
                     r"send: no card reached .* => turn on the app's Messages tab"),
    "automatic policy": ([policy(mode="auto"), send], r"send: .*without asking anyone => name a manual --policy"),
    "card behind a bad secret": ([config(wecom={"secret": WRONG}), send], r"send: no card was sent => fix the faults"),
}
# fmt: on


@pytest.mark.parametrize(("steps", "expected"), FAULTS.values(), ids=FAULTS)
async def test_doctor_names_the_cause_and_the_fix(lite, steps, expected):
    settle_on_a_port(lite)
    lite.other_program = None
    task = None
    for step in steps:
        if step is send:
            task = await sending(lite)
        elif inspect.isawaitable(done := step(lite)):
            await done
    if task and steps[-1] is not send:
        lite.clock.ahead += 21
    report = await (task or examined(lite))
    if lite.other_program:
        await lite.other_program.close()

    assert [line for line in lines(report) if re.search(expected, line)], lines(report)
    assert all(finding.fix for finding in report.findings if finding.level != "ok")
    secrets = (WRONG, lite.slack.bot_token, lite.slack.app_token, lite.wecom.secret, "sandbox-key", "webhook-secret")
    assert [secret for secret in secrets if secret in json.dumps(asdict(report))] == []
