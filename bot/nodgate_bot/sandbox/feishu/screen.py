"""Feishu's messages, as `feishu.js` draws them and as a terminal prints them."""

import copy
import html
import re
from collections.abc import Iterable

from nodgate_bot.sandbox.feishu import dialect, elements
from nodgate_bot.sandbox.feishu.tenant import Message, Tenant
from nodgate_bot.sandbox.markdown_tree import as_nodes
from nodgate_bot.sandbox.server import ChatFiles, Json

_TAG = re.compile(r"<[^<>]*>")


def messages(tenant: Tenant, posted: Iterable[Message], files: ChatFiles) -> list[Json]:
    """Replies that follow a message at once go with it, so that a chat scrolls to a card and not to its last file."""
    found: list[Json] = []
    for message in posted:
        drawn = _message(tenant, message, files)
        is_attached = found and found[-1]["id"] == message.parent_id
        (found[-1]["replies"] if is_attached else found).append(drawn)
    return found


def text_of(message: Message) -> str:
    """Without marks, and without what its closed panels hold."""
    if not message.card:
        return message.file.name if message.file else dialect.read_text(message.text).shown
    card = elements.folded(message.card)
    for element in elements.tagged(card, *elements.MARKDOWN_TAGS):
        element["content"] = dialect.read_card({"body": element}).shown
    for element in elements.walk(card):
        element.pop("placeholder", None)  # without its box, it would read as a field of its own
    return "\n".join(line for text in elements.texts(card) for line in text.splitlines() if line)


def _message(tenant: Tenant, message: Message, files: ChatFiles) -> Json:
    drawn: Json = {"id": message.message_id, "sentAt": message.sent_at, "replies": []}
    if parent := tenant.sent.get(message.parent_id):
        drawn["quote"] = text_of(parent).partition("\n")[0]
    if message.file:
        file = files.add(message.file.name, message.file.content)
        return drawn | {"file": file | {"image": message.msg_type == "image"}}
    if message.card:
        return drawn | {"card": _card(tenant, message.card, files)}
    return drawn | {"text": text_of(message)}


def _card(tenant: Tenant, written: Json, files: ChatFiles) -> Json:
    card = copy.deepcopy(written)
    for element in elements.tagged(card, *elements.MARKDOWN_TAGS):
        element["nodes"] = _markdown(tenant, element["content"])
    for image in elements.tagged(card, "img"):
        upload = tenant.images[image["img_key"]]
        image["file"] = files.add(image.get("alt", {}).get("content") or upload.name, upload.content)
    for table in elements.tagged(card, "table"):
        live = [each["name"] for each in table["columns"] if each.get("data_type") in elements.MARKDOWN_TAGS]
        for row in table["rows"]:
            row |= {name: {"nodes": _markdown(tenant, str(row[name]))} for name in live if name in row}
    return card


def _markdown(tenant: Tenant, content: str) -> list[Json]:
    return [_with_tags_read(tenant, node) for node in as_nodes(dialect.tree(content))]


def _with_tags_read(tenant: Tenant, node: Json) -> Json:
    """A tag shows whom it mentions and the words inside it, and is never passed on as markup."""
    if node["type"] not in ("html_inline", "html_block"):
        return node | {"children": [_with_tags_read(tenant, each) for each in node["children"]]}
    pinged = dialect.read_text(node["text"]).pinged
    if pinged:
        names = (tenant.users[each].name if each in tenant.users else each for each in pinged)
        return node | {"type": "mention", "text": " ".join(f"@{name}" for name in names)}
    return node | {"type": "text", "text": html.unescape(_TAG.sub("", node["text"]))}
