"""The smart robot: the people who write to it, its long connection, and its chats."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from nodgate_bot.sandbox.server import Call, Faults, Json, SlidingWindow, json_object
from nodgate_bot.sandbox.wecom.api import content_of
from nodgate_bot.sandbox.wecom.cards import (
    BAD_PARAMETER,
    Selected,
    button_key,
    check_task_id,
    checked_robot_card,
    selected_items,
)
from nodgate_bot.sandbox.wecom.company import Company, Message, WeComError

NOT_SUBSCRIBED = 846609

SINGLE = 1
GROUP = 2
MAX_MARKDOWN_BYTES = 20480
UPDATE_SECONDS = 5
REPLY_SECONDS = 24 * 3600
WRONG_REQ_ID = 846605

Chat = tuple[int, str]


@dataclass
class RobotMessage(Message):
    """A message in a chat. `userid` holds the group's id if `in_group`."""

    in_group: bool = False
    private_cards: dict[str, Json] = field(default_factory=dict, repr=False)

    @property
    def dialect(self) -> str:
        """Which syntax the robot's `markdown` has is unconfirmed, so it is read as the richest."""
        return "markdown_v2"

    def seen_by(self, userid: str) -> Message:
        """An update may have been meant for some members only."""
        card = self.private_cards.get(userid.lower(), self.card)
        return Message(self.msgid, userid, self.msgtype, self.content, card, self.task_id, edits=self.edits)


@dataclass
class Callback:
    """A message or a click that the robot's owner may answer."""

    chat: Chat
    sent_at: float
    clicked: RobotMessage | None = None
    answered: bool = False


@dataclass(eq=False)
class Connection:
    request: web.Request
    socket: web.WebSocketResponse
    tried_to_subscribe: bool = False
    silent: bool = False

    async def write(self, frame: Json) -> None:
        if not self.silent:
            with suppress(ConnectionError):
                await self.socket.send_json(frame)

    def abort(self) -> None:
        if self.request.transport:
            self.request.transport.abort()


class RobotSocket:
    """The long connection: subscribing, heartbeats, one holder at a time, and ways to lose it."""

    def __init__(self, company: Company, calls: list[Call], faults: Faults, changed: Callable[[], None]) -> None:
        self.bot_id = "sandbox-bot-1"
        self.secret = "sandbox-robot-secret"  # noqa: S105
        # WeCom has been seen to leave an evicted socket open, still answering pings.
        self.closes_evicted = True
        self.chats = Chats(company)
        self.connections: list[Connection] = []
        self._company = company
        self._calls = calls
        self._faults = faults
        self._changed = changed
        self._holder: Connection | None = None
        self._subscribe_rate = SlidingWindow(30, 60)

    @property
    def url(self) -> str:
        return f"{self._company.base_url.replace('http', 'ws', 1)}/robot"

    @property
    def connected(self) -> bool:
        return self._holder is not None

    def drop(self) -> None:
        """Cut every connection without a word."""
        self._holder = None
        for connection in self.connections:
            connection.abort()

    def go_silent(self) -> None:
        """Leave the connection half open: nothing more passes either way, and its holder is not told."""
        if self._holder:
            self._holder.silent = True
            self._holder = None

    def forget_subscription(self) -> None:
        """The socket stays open, and its commands are refused."""
        self._holder = None

    async def evict(self) -> None:
        """What the holder meets when another program subscribes."""
        old = self._holder
        self._holder = None
        if old:
            body = self._event_header() | {"msgtype": "event", "event": {"eventtype": "disconnected_event"}}
            headers = {"req_id": self._company.new_id("srv_")}
            await old.write({"cmd": "aibot_event_callback", "headers": headers, "body": body})
            if self.closes_evicted:
                await old.socket.close()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        connection = Connection(request, web.WebSocketResponse(timeout=1))
        await connection.socket.prepare(request)
        self.connections.append(connection)
        try:
            async for message in connection.socket:
                if not connection.silent:
                    await self._answer(connection, json_object(message.data) if message.type == WSMsgType.TEXT else {})
        finally:
            self.connections.remove(connection)
            if self._holder is connection:
                self._holder = None
            self._changed()
        return connection.socket

    def _event_header(self) -> Json:
        return {"msgid": self._company.new_id("m_"), "create_time": int(self._company.now()), "aibotid": self.bot_id}

    async def _answer(self, connection: Connection, frame: Json | None) -> None:
        match frame:
            case {"cmd": str(command), "headers": {"req_id": str(req_id)}, **rest} if req_id:
                given = rest.get("body")
                body: Json = given if isinstance(given, dict) else {}
            case _:
                self._company.warnings.append("a robot frame without cmd and headers.req_id was ignored")
                return
        fault = self._faults.take(command)
        arguments = {name: value for name, value in body.items() if name != "secret"}
        call = Call(command, arguments, fault=fault.kind if fault else None)
        self._calls.append(call)
        answer = await self._run_command(connection, command, req_id, body) if not fault or fault.applied else None
        if fault and fault.kind == "error":
            answer = WeComError(int(fault.code or 0), "injected fault").body
        if fault and fault.kind == "hold":
            self._changed()
            await fault.hold()
            answer = answer or await self._run_command(connection, command, req_id, body)
        call.result = answer
        if answer is None or call.fault == "lose-reply":
            connection.abort()
        else:
            await connection.write({"headers": {"req_id": req_id}, **answer})
        self._changed()

    async def _run_command(self, connection: Connection, command: str, req_id: str, body: Json) -> Json:
        writes = {
            "aibot_send_msg": self.chats.send,
            "aibot_respond_msg": self.chats.reply,
            "aibot_respond_update_msg": self.chats.update,
        }
        try:
            if command == "aibot_subscribe":
                await self._subscribe(connection, body)
            elif command == "ping" and connection.tried_to_subscribe:
                pass
            elif connection is not self._holder:
                raise WeComError(NOT_SUBSCRIBED, "aibot websocket not subscribed")
            elif command in writes:
                writes[command](req_id, body)
            else:
                raise WeComError(40058, "invalid cmd")
        except WeComError as error:
            return error.body
        return {"errcode": 0, "errmsg": "ok"}

    async def _subscribe(self, connection: Connection, body: Json) -> None:
        again = connection.tried_to_subscribe
        connection.tried_to_subscribe = True
        if again or self._company.over_limit("", self._subscribe_rate):
            raise WeComError(45009, "subscribe freq out of limit")
        if body.get("bot_id") != self.bot_id:
            raise WeComError(93019, "invalid bot_id")
        if body.get("secret") != self.secret:
            raise WeComError(853000, "invalid secret")
        while self._holder:
            await self.evict()
        self._holder = connection


class Robot(RobotSocket):
    """People writing to the robot, and tapping its cards."""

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
        selected: Selected = None,
        key: str | None = None,
        deliveries: int = 1,
    ) -> Callback:
        """Press a button, without waiting for the update that sets `answered`. With nobody connected it is lost."""
        shown = card.seen_by(userid).card
        items = [
            {"question_key": item["QuestionKey"], "option_ids": {"option_id": item["OptionIds"]["OptionId"]}}
            for item in selected_items(shown, selected)
        ]
        click = {
            "card_type": shown["card_type"],
            "event_key": button_key(shown, button_index) if key is None else key,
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
        req_id = self._company.new_id("srv_")
        body = self._event_header() | where | sender | content
        for _ in range(times):
            if self._holder:
                self.chats.callbacks[req_id] = callback
                await self._holder.write({"cmd": command, "headers": {"req_id": req_id}, "body": body})
        return callback


class Chats:
    """The robot's chats, and the commands that write to them."""

    def __init__(self, company: Company) -> None:
        self._company = company
        # A chat exists for the robot once someone has written to it there.
        self.by_id: dict[Chat, list[RobotMessage]] = {}
        self.callbacks: dict[str, Callback] = {}
        self._task_ids: set[str] = set()
        self._rates = [SlidingWindow(30, 60), SlidingWindow(1000, 3600)]

    def send(self, req_id: str, body: Json) -> None:
        chatid = body.get("chatid")
        kind = body.get("chat_type", 0)
        if not isinstance(chatid, str) or type(kind) is not int or kind not in (0, SINGLE, GROUP):
            raise WeComError(BAD_PARAMETER, "invalid chatid or chat_type")
        candidates = [(GROUP, chatid), (SINGLE, self._member(chatid))]
        chat = next((each for each in candidates if kind in (0, each[0]) and each in self.by_id), None)
        if chat is None:
            raise WeComError(93006, "invalid chatid")
        self._post(chat, body)

    def reply(self, req_id: str, body: Json) -> None:
        callback = self.callbacks.get(req_id)
        if callback is None or callback.clicked or self._company.now() - callback.sent_at > REPLY_SECONDS:
            raise WeComError(WRONG_REQ_ID, "invalid req_id")
        self._post(callback.chat, body)

    def update(self, req_id: str, body: Json) -> None:
        click = self.callbacks.get(req_id)
        if not click or not click.clicked or click.answered or self._company.now() - click.sent_at > UPDATE_SECONDS:
            raise WeComError(WRONG_REQ_ID, "invalid req_id")
        if body.get("response_type") != "update_template_card":
            raise WeComError(40008, "invalid response_type")
        message = click.clicked
        card = checked_robot_card(body.get("template_card"), self._company.warnings)
        if card.get("task_id") != message.task_id:
            raise WeComError(42014, "task_id is not the event's")
        if card["card_type"] != message.card["card_type"]:
            self._company.warnings.append("an update may be unable to change the card_type")
        userids = body.get("userids", [])
        if not isinstance(userids, list) or not all(isinstance(each, str) for each in userids):
            raise WeComError(BAD_PARAMETER, "userids is invalid. Warning: wrong json format.")
        click.answered = True
        message.private_cards |= {self._member(each): copy.deepcopy(card) for each in userids}
        if not userids:
            message.private_cards.clear()
            message.show(card)

    def _member(self, some_id: str) -> str:
        return self._company.open_userids.get(some_id, some_id).lower()

    def _post(self, chat: Chat, body: Json) -> None:
        content = ""
        card = {}
        match body.get("msgtype"):
            case "markdown":
                content = content_of(body, MAX_MARKDOWN_BYTES)
            case "template_card":
                card = checked_robot_card(body.get("template_card"), self._company.warnings)
                check_task_id(card, self._task_ids)
            case _:
                raise WeComError(40008, "invalid message type")
        if self._company.over_limit(str(chat), *self._rates):
            raise WeComError(846607, "too frequent")
        msgid = self._company.new_id("msg_")
        task_id = card.get("task_id", "")
        self._task_ids.add(task_id)
        self.by_id[chat].append(
            RobotMessage(msgid, chat[1], body["msgtype"], content, card, task_id, in_group=chat[0] == GROUP)
        )


def _chat(userid: str, group: str) -> Chat:
    return (GROUP, group) if group else (SINGLE, userid.lower())
