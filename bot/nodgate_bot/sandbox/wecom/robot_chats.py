"""The smart robot's chats, and the commands that write to them."""

import copy
from dataclasses import dataclass, field

from ..limits import SlidingWindow
from ..wire import Json
from .cards import BAD_PARAMETER, check_task_id, checked_robot_card
from .company import Company
from .errors import WeComError
from .messaging import content_of
from .model import Message

SINGLE, GROUP = 1, 2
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


class Chats:
    def __init__(self, company: Company) -> None:
        self._company = company
        # A chat exists for the robot once someone has written to it there.
        self.by_id: dict[Chat, list[RobotMessage]] = {}
        self.callbacks: dict[str, Callback] = {}
        self._task_ids: set[str] = set()
        self._rates = [SlidingWindow(30, 60), SlidingWindow(1000, 3600)]

    def send(self, req_id: str, body: Json) -> None:
        chatid, kind = body.get("chatid"), body.get("chat_type", 0)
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
        message, card = click.clicked, checked_robot_card(body.get("template_card"), self._company.warnings)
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
        content, card = "", {}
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
        msgid, task_id = self._company.new_id("msg_"), card.get("task_id", "")
        self._task_ids.add(task_id)
        self.by_id[chat].append(
            RobotMessage(msgid, chat[1], body["msgtype"], content, card, task_id, in_group=chat[0] == GROUP)
        )
