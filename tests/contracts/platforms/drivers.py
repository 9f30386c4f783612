"""A driver for each way in which a platform reaches the gateway. It lets the suite act as a person on that platform.

A new platform adds a subclass of `Driver` for each of its transports, and lists it in `DRIVERS`.
"""

import re

from nodgate_bot.sandbox.wecom.company import LEFT, Tag
from nodgate_engine.records import parse
from tests.contracts.platforms.driver import Driver, disguised
from tests.contracts.platforms.feishu_drivers import FeishuOverHttp, FeishuOverLongConnection


class SlackOverHttp(Driver):
    platform = "slack"
    place = alert_place = "slack:C0OPS"

    def cards(self, person):
        private = [each for each in self.simulator.private(_slack_id(person)) if each.buttons]
        return [*self.simulator.messages("C0OPS"), *private]

    def screen(self, person):
        surfaces = self._surfaces(person)
        links = [button["url"] for each in surfaces for button in each.links]
        return "\n".join([*(each.visible_text for each in surfaces), *links])

    def live_text(self, person):
        surfaces = self._surfaces(person)
        links = [link for each in surfaces for link in each.hyperlinks]
        return [*(name for each in surfaces for name in each.pinged), *disguised(links)]

    def files(self, person):
        return [file.content for each in self._surfaces(person) for file in getattr(each, "files", ())]

    def tokens(self, person, card):
        return {choice: button["value"] for choice, button in card.buttons.items()}

    async def tap(self, person, card, choice, *, token=None, pick=None, deliveries=1):
        user = _slack_id(person)
        payload = self.simulator.tap_payload(user, card, choice, value=token, stale=True)
        for _ in range(deliveries):
            assert (await self.simulator.send(payload)).ok
        if pick:
            name, block = list(self.simulator.modal(user).inputs.items())[-1]
            keys = {option["text"]["text"]: option["value"] for option in block["element"]["options"]}
            assert (await self.simulator.submit(user, {name: keys[pick]})).ok

    async def request_changes(self, person, card, note):
        assert (await self.simulator.tap(_slack_id(person), card, "changes")).ok
        assert (await self.simulator.submit(_slack_id(person), {"note": note})).ok

    async def details(self, person, card):
        assert (await self.simulator.tap(_slack_id(person), card, "details")).ok
        return self.simulator.modal(_slack_id(person)).visible_text

    async def send_unauthenticated_tap(self, person, card):
        payload = self.simulator.tap_payload(_slack_id(person), card, "approve")
        return (await self.simulator.send(payload, secret="not the signing secret")).status

    def lose_reply_to_next_post(self):
        self.simulator.faults.add("chat.postMessage", "lose-reply")

    def limit_next_post(self):
        self.simulator.faults.add("chat.postMessage", "http", status=429, retry_after=60)

    def hold_next_file(self):
        return self.simulator.faults.add("files.completeUploadExternal", "hold", applied=False)

    def refuse_files(self):
        self.simulator.faults.add("files.getUploadURLExternal", "error", None, code="file_uploads_disabled")

    def break_directory(self):
        self.simulator.faults.add("users.info", "http", None)

    def deactivate(self, person):
        self.simulator.users[_slack_id(person)].deleted = True

    def add_group(self, *people):
        self.simulator.groups["S0TEAM"] = [_slack_id(person) for person in people]
        return "slack-group:S0TEAM"

    def _surfaces(self, person):
        user = _slack_id(person)
        posted = [each for card in self.simulator.messages("C0OPS") for each in (card, *card.replies)]
        return [*posted, *self.simulator.private(user), *filter(None, [self.simulator.modal(user)])]


class SlackOverSocketMode(SlackOverHttp):
    def settings(self):
        self.simulator.socket_mode = True
        return {"app_token": self.simulator.app_token, "signing_secret": None}

    def is_listening(self):
        return any(not each.closed_by_app for each in self.simulator.connections)

    async def send_unauthenticated_tap(self, person, card):
        self.simulator.socket_mode = False
        status = await super().send_unauthenticated_tap(person, card)
        self.simulator.socket_mode = True
        return status


class WeComApp(Driver):
    platform = "wecom"
    place = "wecom:approvers"
    alert_place = "wecom:Ann"
    _send = "message/send"

    def cards(self, person):
        return self.simulator.cards(person)

    def screen(self, person):
        messages = self._messages(person)
        links = [each.card["card_action"]["url"] for each in messages if "card_action" in each.card]
        links += [link.target for each in messages for link in each.hyperlinks]
        return "\n".join([*(each.visible_text if each.card else each.shown for each in messages), *links])

    def live_text(self, person):
        messages = self._messages(person)
        tags = [found for each in messages for found in re.findall(r"<(?:@|a\b).*?>", each.content)]
        # A text message renders those tags, and no Markdown.
        links = [link for each in messages if each.msgtype != "text" for link in each.hyperlinks]
        return [*tags, *disguised(link for link in links if not link.target.startswith(self.rig.url))]

    def files(self, person):
        return [each.media.content for each in self._messages(person) if each.media]

    def tokens(self, person, card):
        tokens = [parse(button.get("key")) and button["key"] for button in self._as_seen(person, card).buttons]
        return {parse(token).choice: token for token in tokens if token}

    async def tap(self, person, card, choice, *, token=None, pick=None, deliveries=1):
        options = self._as_seen(person, card).card.get("button_selection", {}).get("option_list", ())
        selected = {option["text"]: option["id"] for option in options}[pick] if pick else None
        button = ("approve", "reject").index(choice)
        await self._press(person.title(), card, button, key=token, selected=selected, deliveries=deliveries)

    async def request_changes(self, person, card, note):
        await self._answer_to(person, self._press_label(person, card, "Send back…"))
        await self._answer_to(person, self._type(person.title(), note))
        await self._press_label(person, self.cards(person)[-1], "Send back")

    async def details(self, person, card):
        return (await self._answer_to(person, self._press_label(person, card, "Details"))).shown

    async def send_unauthenticated_tap(self, person, card):
        click = {"Event": "template_card_event", "EventKey": self.tokens(person, card)["approve"]}
        event = self.simulator.event_xml(person.title(), MsgType="event", TaskId=card.task_id, **click)
        return (await self.simulator.post(self.simulator.envelope(event, token="not the token"))).status

    def lose_reply_to_next_post(self):
        self.simulator.faults.add(self._send, "lose-reply")

    def limit_next_post(self):
        self.simulator.faults.add(self._send, "error", code=45009)

    def hold_next_file(self):
        return self.simulator.faults.add("media/upload", "hold")

    def refuse_files(self):
        self.simulator.faults.add("media/upload", "error", None, code=40058)

    def break_directory(self):
        self.simulator.faults.add("user/get", "error", None, code=-1)

    def deactivate(self, person):
        self.simulator.users[person].status = LEFT

    def add_group(self, *people):
        self.simulator.tags[7] = Tag("team", [person.title() for person in people])
        return "wecom-tag:7"

    def _messages(self, person):
        return self.simulator.inbox(person)

    def _as_seen(self, person, card):
        return card

    async def _press(self, userid, card, button, **options):
        assert (await self.simulator.tap(userid, card, button, **options)).ok

    async def _press_label(self, person, card, label):
        labels = [button["text"] for button in self._as_seen(person, card).buttons]
        await self._press(person.title(), card, labels.index(label))

    async def _type(self, userid, text):
        await self.simulator.say(userid, text)

    async def _answer_to(self, person, deed):
        """The first message that follows it."""
        before = len(self._messages(person))
        await deed
        return (await self.simulator.until(lambda: self._messages(person)[before:]))[0]


class WeComRobot(WeComApp):
    place = alert_place = "wecom-chat:wrOps"
    redraws_by_itself = False
    _send = "aibot_send_msg"

    def settings(self):
        robot = self.simulator.robot
        robot.meet(group="wrOps")
        own = {"bot_id": robot.bot_id, "secret": robot.secret, "url": robot.url}
        return {"token": None, "encoding_aes_key": None, "robot": own}

    async def is_listening(self):
        if (await self.rig.call("GET", "/readyz", key=None)).body["wecom_robot"] == "ok":
            return True
        self.rig.clock.ahead += 1  # cuts short the pause before a lost connection is made again
        return False

    def cards(self, person):
        return self.simulator.robot.cards("wrOps")

    def limit_next_post(self):
        self.simulator.faults.add(self._send, "error", code=846607)

    def hold_next_file(self):
        return None

    async def _type(self, userid, text):
        await self.simulator.robot.say(userid, text, group="wrOps")

    def _messages(self, person):
        return [each.seen_by(person) for each in self.simulator.robot.messages("wrOps")]

    def _as_seen(self, person, card):
        return card.seen_by(person)

    async def _press(self, userid, card, button, **options):
        robot = self.simulator.robot
        said = len(robot.messages("wrOps"))
        click = await robot.tap(userid, card, button, **options)
        await self.simulator.until(lambda: click.answered or robot.messages("wrOps")[said:])


DRIVERS = (SlackOverHttp, SlackOverSocketMode, WeComApp, WeComRobot, FeishuOverLongConnection, FeishuOverHttp)


def _slack_id(person):
    return f"U0{person.upper()}"
