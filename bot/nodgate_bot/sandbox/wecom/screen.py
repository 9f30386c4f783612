"""WeCom's messages, as `wecom.js` draws them."""

from collections.abc import Iterable

from nodgate_bot.sandbox.markdown_tree import as_nodes
from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.sandbox.wecom import dialects
from nodgate_bot.sandbox.wecom.company import GroupMessage, Message


def messages(posted: Iterable[Message], files: ChatFiles) -> list[Json]:
    return [{"id": each.msgid, "card": each.card or None, **_bubble(each, files)} for each in posted]


def group_messages(posted: Iterable[GroupMessage], files: ChatFiles) -> list[Json]:
    return [{"id": index, "notified": each.notified, **_bubble(each, files)} for index, each in enumerate(posted)]


def _bubble(message: Message | GroupMessage, files: ChatFiles) -> Json:
    if message.media:
        file = files.add(message.media.filename, message.media.content)
        return {"file": file | {"image": message.msgtype == "image"}}
    if message.dialect == "text":
        return {"content": message.content}
    return {"markdown": as_nodes(dialects.tree(message.dialect, message.content))}
