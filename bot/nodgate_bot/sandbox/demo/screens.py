"""What one person's screens show, read straight from the simulators."""

import copy
import hashlib
from collections.abc import Iterable, Iterator

from markdown_it.tree import SyntaxTreeNode

from nodgate_bot.sandbox.server import Json, image_type
from nodgate_bot.sandbox.slack import Message as SlackMessage
from nodgate_bot.sandbox.slack import SlackSimulator, View
from nodgate_bot.sandbox.slack.text import nodes
from nodgate_bot.sandbox.wecom import GroupMessage, Message, dialects


class Screens:
    """Turns messages into what the page draws, and keeps their files for the page to fetch."""

    def __init__(self, workspace: SlackSimulator, files_at: str) -> None:
        self.files: dict[str, bytes] = {}
        """By digest."""
        self._workspace = workspace
        self._files_at = files_at

    def slack(self, messages: Iterable[SlackMessage]) -> list[Json]:
        return [self._slack_message(message) for message in sorted(messages, key=lambda message: message.ts)]

    def slack_modal(self, view: View) -> Json:
        blocks = [self._slack_block(block) for block in view.blocks]
        return view.body | {"blocks": blocks, "id": view.id, "hash": view.hash, "errors": view.errors}

    def wecom(self, messages: Iterable[Message]) -> list[Json]:
        return [{"id": each.msgid, "card": each.card or None, **self._bubble(each)} for each in messages]

    def wecom_group(self, messages: Iterable[GroupMessage]) -> list[Json]:
        return [{"id": index, "notified": each.notified, **self._bubble(each)} for index, each in enumerate(messages)]

    def _slack_message(self, message: SlackMessage) -> Json:
        return {
            "id": message.ts,
            "text": message.text,
            "blocks": [self._slack_block(block) for block in message.blocks],
            "private": message.only_for is not None,
            "replies": self.slack(message.replies),
            "files": [self._file(file.filename, file.content) for file in message.files],
        }

    def _slack_block(self, block: Json) -> Json:
        block = copy.deepcopy(block)
        for node in nodes(block):
            if node.get("type") == "channel":
                node["name"] = self._workspace.channels[node["channel_id"]].name
        if "slack_file" not in block:
            return block
        file = next(each for each in self._workspace.files if each.id == block["slack_file"]["id"])
        return block | {"file": self._file(block["alt_text"], file.content)}

    def _bubble(self, message: Message | GroupMessage) -> Json:
        if message.media:
            file = self._file(message.media.filename, message.media.content)
            return {"file": file | {"image": message.msgtype == "image"}}
        if message.dialect == "text":
            return {"content": message.content}
        return {"markdown": list(_tree(dialects.tree(message.dialect, message.content)))}

    def _file(self, name: str, content: bytes) -> Json:
        digest = hashlib.sha256(content).hexdigest()
        self.files[digest] = content
        url = f"{self._files_at}/{digest}"
        return {"name": name, "size": len(content), "url": url, "image": bool(image_type(content))}


def _tree(parent: SyntaxTreeNode) -> Iterator[Json]:
    for node in parent.children:
        has_text = not node.children
        yield {
            "type": node.type,
            "tag": node.tag,
            "text": node.content if has_text else "",
            "attrs": node.attrs,
            "children": list(_tree(node)),
        }
