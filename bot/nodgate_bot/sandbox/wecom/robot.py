"""People writing to the smart robot, and tapping its cards."""

from ..wire import Json
from . import clicks
from .robot_chats import GROUP, SINGLE, Callback, Chat, RobotMessage
from .robot_socket import RobotSocket


class Robot(RobotSocket):
    # On WeCom, true only of a robot that a super administrator created.
    plain_userids = True

    def messages(self, chat: str) -> list[RobotMessage]:
        """What the robot has sent to a group's chat id or to a userid, oldest first."""
        chats = self.chats.by_id
        return list(chats.get((GROUP, chat), chats.get((SINGLE, chat.lower()), ())))

    def cards(self, chat: str) -> list[RobotMessage]:
        return [message for message in self.messages(chat) if message.card]

    def meet(self, userid: str = "", *, group: str = "") -> None:
        """As if this person, or someone in this group, had written to the robot long ago."""
        self.chats.by_id.setdefault(_chat(userid, group), [])

    async def say(self, userid: str, text: str, *, group: str = "", deliveries: int = 1) -> Callback:
        """Write to the robot, or @-mention it in a group."""
        self.meet(userid, group=group)
        content = {"msgtype": "text", "text": {"content": f"@nodgate {text}" if group else text}}
        callback = Callback(_chat(userid, group), self._company.now())
        return await self._deliver("aibot_msg_callback", callback, userid, content, deliveries)

    async def tap(
        self,
        userid: str,
        card: RobotMessage,
        button_index: int = 0,
        *,
        selected: clicks.Selected = None,
        key: str | None = None,
        deliveries: int = 1,
    ) -> Callback:
        """Press a button, without waiting for the update that sets `answered`. With nobody connected it is lost."""
        shown = card.seen_by(userid).card
        items = [
            {"question_key": item["QuestionKey"], "option_ids": {"option_id": item["OptionIds"]["OptionId"]}}
            for item in clicks.selected_items(shown, selected)
        ]
        click = {
            "card_type": shown["card_type"],
            "event_key": clicks.button_key(shown, button_index) if key is None else key,
            "task_id": card.task_id,
            **({"selected_items": {"selected_item": items}} if items else {}),
        }
        content = {"msgtype": "event", "event": {"eventtype": "template_card_event", "template_card_event": click}}
        callback = Callback(_chat(userid, card.userid if card.in_group else ""), self._company.now(), card)
        return await self._deliver("aibot_event_callback", callback, userid, content, deliveries)

    async def _deliver(self, command: str, callback: Callback, userid: str, content: Json, times: int) -> Callback:
        kind, chatid = callback.chat
        where = {"chattype": "group", "chatid": chatid} if kind == GROUP else {"chattype": "single"}
        sender = {"from": {"userid": userid if self.plain_userids else self._company.open_userid(userid)}}
        req_id, body = self._company.new_id("srv_"), self._heading() | where | sender | content
        for _ in range(times):
            if self._holder:
                self.chats.callbacks[req_id] = callback
                await self._holder.write({"cmd": command, "headers": {"req_id": req_id}, "body": body})
        return callback


def _chat(userid: str, group: str) -> Chat:
    return (GROUP, group) if group else (SINGLE, userid.lower())
