"""WeCom in the sandbox. Cards come from the app or from the robot, as they would with the user's own settings."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import SecretStr
from yarl import URL

from nodgate_bot.platforms.spec import PlatformSettings
from nodgate_bot.sandbox.platforms import Conversation, Drawing, SimulatedPlatform
from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.sandbox.wecom import screen
from nodgate_bot.sandbox.wecom.company import Company, Department, GroupMessage, Message, Tag
from nodgate_bot.sandbox.wecom.robot import GROUP, Chats
from nodgate_bot.sandbox.wecom.simulator import WeComSimulator
from nodgate_bot.sandbox.wecom.window import WeComWindow
from nodgate_engine.people import Address
from nodgate_engine.ports import Clock

_SENDING_PATHS = ("/cgi-bin/webhook/send", "/cgi-bin/message/send", "/cgi-bin/appchat/send")


class _OpenChats(Chats):
    """Has each group chat that the robot is asked to post to."""

    def __init__(self, company: Company, add: Callable[[Address], None]) -> None:
        super().__init__(company)
        self._add = add

    def send(self, req_id: str, body: Json) -> None:
        if body.get("chat_type") == GROUP:
            self._add(Address("wecom", "chat", str(body.get("chatid"))))
        super().send(req_id, body)


class SimulatedWeCom(SimulatedPlatform):
    name = "wecom"
    window = WeComWindow
    server: WeComSimulator

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.server = WeComSimulator(clock, rate_limits=False)
        self.server.before_call = self._add_recipients
        self.server.robot.chats = _OpenChats(self.server, self.add_place)
        self._has_robot = False

    def settings_for(self, written: Any) -> PlatformSettings:
        server = self.server
        server.agent_id = written.agent_id
        own: Json = {"corp_id": server.corp_id, "secret": SecretStr(server.secret)}
        if written.token:
            own |= {"token": SecretStr(server.token), "encoding_aes_key": SecretStr(server.encoding_aes_key)}
        if written.robot:
            self._has_robot = True
            robot = server.robot
            login = {"bot_id": robot.bot_id, "secret": SecretStr(robot.secret), "url": robot.url, "userids": {}}
            own["robot"] = written.robot.model_copy(update=login)
        settings: PlatformSettings = written.model_copy(update=own)
        return settings

    @property
    def api_url(self) -> str:
        return self.server.api_url

    async def connect(self, gateway_url: str) -> None:
        self.server.callback_url = f"{gateway_url}/wecom/callback"
        if self._has_robot:
            await self.server.until(lambda: self.server.robot.connected)

    def add_account(self, account_id: str, name: str) -> None:
        if account_id not in self.server.users:
            self.server.add_user(account_id, name)
            self.server.robot.meet(account_id)

    def made_up_account(self, number: int) -> str:
        return f"member{number}"

    def add_place(self, place: Address) -> None:
        if place.kind == "chat":
            self.server.robot.meet(group=place.id)
            self.places[str(place)] = place.id
        elif place.kind != "department":
            self.add_account(place.id, place.id)
        elif not any(int(place.id) in user.departments for user in self.server.users.values()):
            # A report to a department is refused if nobody is there to read it.
            self.server.add_user(f"reader{place.id}", f"Someone in {place}", departments=[int(place.id)])

    def set_members(self, group: Address, account_ids: Sequence[str]) -> None:
        server = self.server
        number = int(group.id)
        if group.kind == "tag":
            server.tags[number] = Tag(f"Tag {number}", list(account_ids))
            return
        server.departments.setdefault(number, Department(f"Department {number}"))
        members = {each.lower() for each in account_ids}
        for userid, user in server.users.items():
            others = tuple(each for each in user.departments if each != number)
            user.departments = (*others, number) if userid in members else others

    def add_webhook(self, connector: str) -> None:
        self.server.webhook_url(connector)
        self.webhooks[connector] = connector

    def webhook_address(self, connector: str, url: URL) -> URL | None:
        if connector not in self.webhooks:
            return None
        own = URL(self.server.webhook_url(connector))
        if url.name == "upload_media":
            return own.with_name(url.name, keep_query=True).update_query(type=url.query.get("type", ""))
        return own

    def acknowledgement(self, url: URL) -> Json | str | None:
        return {"errcode": 0, "errmsg": "ok"} if url.path.endswith(_SENDING_PATHS) else None

    def conversations(self) -> list[Conversation]:
        server = self.server
        found = [
            Conversation(f"wecom:{user.userid}", [*server.inbox(user.userid), *server.robot.messages(user.userid)])
            for user in server.users.values()
        ]
        found += [Conversation(address, server.robot.messages(chat)) for address, chat in self.places.items()]
        found += [Conversation(f"connector:{name}", server.group(name)) for name in self.webhooks]
        return [each for each in found if each.messages]

    def text_of(self, message: Message | GroupMessage) -> str:
        if message.media:
            return message.media.filename
        if isinstance(message, Message) and message.card:
            return message.visible_text
        return "\n".join(filter(None, message.shown.splitlines()))

    def drawing(self, conversation: Conversation, files: ChatFiles) -> Drawing:
        address, posted = conversation
        if address.startswith("connector:"):
            return Drawing("wecom.js", "groupMessage", "window group", screen.group_messages(posted, files))
        return Drawing("wecom.js", "phoneMessage", "phone", screen.messages(posted, files))

    def _add_recipients(self, arguments: Json) -> None:
        """A run's inputs may name any member or department."""
        for userid in filter(None, str(arguments.get("touser", "")).split("|")):
            self.add_place(Address("wecom", "", userid))
        for department in filter(str.isdecimal, str(arguments.get("toparty", "")).split("|")):
            self.add_place(Address("wecom", "department", department))


ADAPTER = SimulatedWeCom
