"""Feishu's two transports. Between them they also cover cards to people and to a group, and buttons with no value."""

from nodgate_bot.sandbox.feishu import elements
from nodgate_bot.sandbox.feishu.tenant import UserGroup
from tests.contracts.platforms.driver import Driver, disguised
from tests.scenarios.feishu import card_kit


class FeishuOverLongConnection(Driver):
    platform = "feishu"
    place = "feishu:approvers"
    alert_place = "feishu:ou_ann"
    _is_over_http = False

    def __init__(self, rig):
        super().__init__(card_kit.with_feishu(rig, http=self._is_over_http))

    def is_listening(self):
        return self._is_over_http or self.simulator.socket.connected

    def cards(self, person):
        return [each for each in self._messages(person) if each.card and not each.parent_id]

    def screen(self, person):
        return "\n".join([*map(card_kit.shown, self._messages(person)), *self.simulator.toasts[f"ou_{person}"]])

    def live_text(self, person):
        readings = [each.reading for each in self._messages(person)]
        links = [link for each in readings for link in each.hyperlinks if not link.target.startswith(self.rig.url)]
        return [*(name for each in readings for name in (*each.pinged, *each.tags)), *disguised(links)]

    def files(self, person):
        messages = self._messages(person)
        keys = [image["img_key"] for each in messages for image in elements.tagged(each.card, "img")]
        uploads = [*(self.simulator.images[key] for key in keys), *(each.file for each in messages if each.file)]
        return [each.content for each in uploads]

    def tokens(self, person, card):
        return {verb: card_kit.token_on(card, verb) for verb in card_kit.buttons(card)}

    async def tap(self, person, card, choice, *, token=None, pick=None, deliveries=1):
        filled = {list(card_kit.controls(card))[-1]: pick} if pick else None
        event = card_kit.tap_event(self.rig, person, card, choice, filled, token=token)
        for _ in range(deliveries):
            assert (await self.simulator.deliver(event)).ok

    async def request_changes(self, person, card, note):
        await card_kit.press(self.rig, person, card, "changes", {"Note": note})

    async def details(self, person, card):
        return card_kit.shown(card, unfolded=True)

    async def send_unauthenticated_tap(self, person, card):
        event = card_kit.tap_event(self.rig, person, card, "approve")
        return (await self.simulator.post(self.simulator.envelope(event, encrypt_key="not the key"))).status

    def lose_reply_to_next_post(self):
        self.simulator.faults.add("send", "lose-reply")

    def limit_next_post(self):
        self.simulator.rate_limits = True
        while not self.simulator.wait_for_room("send", 1000, 60):
            pass

    def hold_next_file(self):
        return self.simulator.faults.add("upload_file", "hold")

    def refuse_files(self):
        self.simulator.scopes.remove("im:resource")

    def break_directory(self):
        self.simulator.faults.add("user", "http", None)

    def deactivate(self, person):
        self.simulator.users[f"ou_{person}"].is_frozen = True

    def add_group(self, *people):
        self.simulator.groups["team"] = UserGroup("team", [f"ou_{person}" for person in people])
        return "feishu-group:team"

    def _messages(self, person):
        return [*self.simulator.messages("oc_ops"), *self.simulator.messages(f"ou_{person}")]


class FeishuOverHttp(FeishuOverLongConnection):
    place = alert_place = "feishu:oc_ops"
    _is_over_http = True

    def __init__(self, rig):
        super().__init__(rig)
        self.simulator.submits_value = False
