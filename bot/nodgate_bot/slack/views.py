"""Modals, and the list of what is waiting."""

from typing import Any

from nodgate_bot.chat.card_text import CardText
from nodgate_bot.chat.splitting import clip
from nodgate_bot.chat.wording import Words
from nodgate_bot.slack import blocks, cards
from nodgate_bot.slack.blocks import Block
from nodgate_bot.slack.forms import Field
from nodgate_bot.slack.text import json_length
from nodgate_engine.approvals.inbox import Inbox
from nodgate_engine.cards import Card

_MOST_FIELDS = 45
_MOST_LISTED = 15


def answer_fields(card: Card, words: Words, *, approve: bool | None = None) -> list[Field]:
    question, text = card.question, CardText(card, words)
    required = question.form.get("required", ())
    kept = sorted(question.fields, key=lambda name: name not in required)[:_MOST_FIELDS]
    # What an approval requires depends on the decision, so Slack's client is not asked to insist.
    fields = [
        Field(name, _schema(schema), name in required and not question.is_approval)
        for name, schema in question.fields.items()
        if name in kept
    ]
    if not question.is_approval:
        return fields
    decision = {
        "type": "boolean",
        "title": question.form["properties"]["approved"].get("title") or words("decision"),
        "labels": {"true": text.button("approve"), "false": text.button("reject")},
        "default": approve,  # never the schema's own: a decision is not made by leaving a form alone
    }
    return [Field("approved", decision, required=True), *fields]


def edit_fields(card: Card) -> list[Field]:
    fields = (Field(name, _schema(schema)) for name, schema in card.question.editable.items())
    return [field for field in fields if field.fits][:_MOST_FIELDS]


def answer_modal(card: Card, words: Words, *, notice: str = "", approve: bool | None = None) -> Block:
    shown = cards.draw(CardText(card, words), controls="none").blocks
    inputs = [field.block(words) for field in answer_fields(card, words, approve=approve)]
    return _form("respond", words("form.title"), card, [*_notice(notice), *shown, *inputs], words)


def edit_modal(card: Card, words: Words, *, notice: str = "") -> Block:
    fields = edit_fields(card)
    body = [blocks.header(CardText(card, words).title), blocks.context(words("edit.notice"))]
    if too_long := card.question.editable.keys() - {field.name for field in fields}:
        body.append(blocks.context(words("form.too-long", names=", ".join(sorted(too_long)))))
    return _form(
        "edit", words("edit.title"), card, [*_notice(notice), *body, *(each.block(words) for each in fields)], words
    )


def notice_modal(text: str, words: Words) -> Block:
    return {
        "type": "modal",
        "title": blocks.plain(words("form.title"), 24),
        "close": blocks.plain(words("close"), 24),
        "blocks": _notice(text),
    }


def inbox(waiting: Inbox, words: Words, console_url: str, notice: str = "") -> list[Block]:
    rows = [blocks.header(words("inbox.title")), *_notice(notice)]
    for card in waiting.cards[:_MOST_LISTED]:
        text = CardText(card, words)
        title, origin = clip(text.title, 150, json_length), clip(text.origin, 100, json_length)
        summary = f"{title}\n{origin} · {words('expires')} {words.time(card.expires_at)}"
        rows.append(
            blocks.section(summary) | {"accessory": blocks.button("show", words("inbox.show"), card.request_id)}
        )
    if not waiting.cards:
        rows.append(blocks.section(words("inbox.empty")))
    if waiting.more or waiting.cards[_MOST_LISTED:]:
        rows.append(blocks.context(words("inbox.more")))
    return rows + blocks.console_link(words("open"), console_url)


def _form(callback_id: str, title: str, card: Card, body: list[Block], words: Words) -> Block:
    return {
        "type": "modal",
        "callback_id": callback_id,
        "private_metadata": card.tokens["respond"],
        "title": blocks.plain(title, 24),
        "submit": blocks.plain(words("submit"), 24),
        "close": blocks.plain(words("close"), 24),
        "blocks": body,
    }


def _notice(text: str) -> list[Block]:
    return [blocks.section(text)] if text else []


def _schema(declared: Any) -> dict[str, Any]:
    return {key: value for key, value in declared.items() if key != "labels"} if isinstance(declared, dict) else {}
