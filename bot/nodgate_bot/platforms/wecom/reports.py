"""Reports to WeCom: through a group's webhook, as the app to a member or a department, or as the robot to a group.

None can be searched. The app's duplicate check is left off, as it would also drop a second report with the same words.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from nodgate_bot.markdown import Document
from nodgate_bot.platforms.reports import Message, Recipient, Wire, answer, field_of
from nodgate_bot.platforms.wecom import markdown, rates, uploads
from nodgate_bot.platforms.wecom.client import BAD_MESSAGE, FIXES, STALE_TOKEN, Refused
from nodgate_bot.platforms.wecom.webhook import WeComApp, WeComWebhook
from nodgate_engine.calls import Outgoing, Reply, ReportPart, Upload
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.people import Address
from nodgate_engine.ports import Chunks
from nodgate_engine.records import deadline_has_passed

if TYPE_CHECKING:
    from nodgate_bot.platforms.wecom.platform import WeCom

_WEBHOOK_BYTES = 4096
_APP_BYTES = 2048
_ROBOT_BYTES = 20480
_LEFT_OUT = ("invaliduser", "invalidparty", "unlicenseduser")


class GroupWebhook(Recipient):
    format = WeComWebhook.name
    rate_limits = WeComWebhook.rate_limits

    def file_problem(self, file: File) -> str | None:
        return uploads.problem_with(file)

    def messages(self, document: Document) -> list[ReportPart]:
        return _parts(document, "markdown_v2", _WEBHOOK_BYTES)

    def mention(self, text: str, accounts: Sequence[str], *, everyone: bool) -> Message:
        return _message("text", content=text, mentioned_list=[*accounts, "@all"] if everyone else list(accounts))

    async def upload(self, wire: Wire, file: File, chunks: Chunks) -> Upload:
        content = await uploads.for_webhook(wire.session, wire.url, file, chunks, wire.headers)
        return Upload(content=_message(uploads.kind_of(file), **content))


class AppRecipient(Recipient):
    """A member, or each member of a department."""

    format = WeComApp.name
    rate_limits = rates.LIMITS
    why_no_mentions = "the app writes to each member alone, which notifies them; send it in a step with no `mention`"

    def __init__(self, to: Address, agent_id: int) -> None:
        is_department = to.kind == "department"
        self.kind = "department" if is_department else "person"
        self.rate_window = rates.app_window(to)
        self._envelope = {"toparty" if is_department else "touser": to.id, "agentid": agent_id}

    def file_problem(self, file: File) -> str | None:
        return uploads.problem_with(file)

    def messages(self, document: Document) -> list[ReportPart]:
        return _parts(document, "markdown", _APP_BYTES)

    async def upload(self, wire: Wire, file: File, chunks: Chunks) -> Upload:
        media_id = await uploads.for_app(_running(wire).api, file, chunks)
        return Upload(content=_message(uploads.kind_of(file), media_id=media_id))

    async def send(self, wire: Wire, outgoing: Outgoing) -> Reply:
        api = _running(wire).api
        body = self._envelope | (outgoing.upload.content if outgoing.upload else outgoing.message)
        token = await api.access_token()
        reply = await wire.post(_send_path(token), body)
        if field_of(reply, "errcode") in STALE_TOKEN:
            reply = await wire.post(_send_path(await api.access_token(instead_of=token)), body)
        if reply.verdict == "refused" and (fix := FIXES.get(field_of(reply, "errcode"))):
            return reply.model_copy(update={"problem": f"{reply.problem}; {fix}"})
        return self._unless_left_out(reply)

    def _unless_left_out(self, reply: Reply) -> Reply:
        """WeCom calls a send a success, and lists beside that whom it has left out."""
        for field in _LEFT_OUT:
            # A department's report has gone to its other members, so one without a licence does not fail it.
            counts = field == "invalidparty" or self.kind == "person"
            if reply.verdict == "succeeded" and counts and field_of(reply, field):
                problem = f"WeCom left the recipient out ({field}); check the id, and that they can see the app"
                return reply.model_copy(update={"verdict": "refused", "problem": problem})
        return reply


class RobotChat(Recipient):
    format = WeComApp.name
    rate_limits = rates.LIMITS
    why_no_files = "the robot has no upload; use the group's webhook, as `connector:NAME`"
    why_no_mentions = "the robot has no way to notify a member; use the group's webhook, as `connector:NAME`"

    def __init__(self, to: Address) -> None:
        self._id = to.id
        self.lane = str(to)  # which only the replica that holds the robot's connection serves
        self.rate_window = rates.robot_window(to)

    def messages(self, document: Document) -> list[ReportPart]:
        return _parts(document, "markdown", _ROBOT_BYTES)

    async def send(self, wire: Wire, outgoing: Outgoing) -> Reply:
        robot = _running(wire).robot
        if robot is None:
            raise Undeliverable("the gateway was started without `wecom.robot`; restart it")
        await robot.connection.ready()
        if deadline_has_passed():
            raise TryLater("the gateway was held up until it was too late to send")
        try:
            await robot.connection.call("aibot_send_msg", {"chatid": self._id, "chat_type": 2} | outgoing.message)
        except Refused as refusal:
            # WeCom does not document its code for a chat that it has never heard from.
            fix = "" if refusal.code in BAD_MESSAGE else "; add the robot to the group, and @-mention it there once"
            return Reply(verdict="refused", problem=f"{refusal}{fix}")
        except TryLater as failure:
            if failure.after:  # it was refused for the rate
                raise
            return Reply(verdict="unknown", problem=str(failure))
        return answer({"errcode": 0})


def _parts(document: Document, dialect: markdown.Dialect, limit: int) -> list[ReportPart]:
    contents = markdown.parts(document, dialect, limit)
    return [ReportPart(message=_message(dialect, content=each), text=each) for each in contents]


def _message(kind: str, **content: object) -> Message:
    return {"msgtype": kind, kind: content}


def _send_path(token: str) -> str:
    return f"/message/send?{urlencode({'access_token': token})}"


def _running(wire: Wire) -> "WeCom":
    from nodgate_bot.platforms.wecom.platform import WeCom  # slow to import, and checking a workflow needs none

    if not isinstance(wire.platform, WeCom):
        raise Undeliverable("the gateway was started without its `wecom` section; restart it")
    return wire.platform
