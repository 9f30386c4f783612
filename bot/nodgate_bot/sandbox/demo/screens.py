"""What one person's screens show, read straight from the simulators."""

from dataclasses import asdict

from .. import slack, wecom
from ..wire import Json
from .company import CHANNEL_ID, Person, Platforms


def slack_messages(platforms: Platforms, person: Person) -> list[slack.Message]:
    """The channel, with the private answers that only this person sees among its messages."""
    messages = [*platforms.slack.messages(CHANNEL_ID), *platforms.slack.private(person.slack)]
    return sorted(messages, key=lambda message: message.ts)


def screens(platforms: Platforms, person: Person) -> Json:
    modal = platforms.slack.modal(person.slack)
    return {
        "channel": [_slack_message(message) for message in slack_messages(platforms, person)],
        "modal": modal and {**modal.body, "id": modal.id, "hash": modal.hash, "errors": modal.errors},
        "phone": [_wecom_message(message) for message in platforms.wecom.inbox(person.wecom)],
        "group": [{"id": index, **asdict(message)} for index, message in enumerate(platforms.wecom.group())],
    }


def _slack_message(message: slack.Message) -> Json:
    return {
        "id": message.ts,
        "text": message.text,
        "blocks": message.blocks,
        "private": message.only_for is not None,
        "replies": [_slack_message(reply) for reply in message.replies],
        "files": [{"name": file.filename, "text": file.content.decode(errors="replace")} for file in message.files],
    }


def _wecom_message(message: wecom.Message) -> Json:
    return {"id": message.msgid, "content": message.content, "card": message.card or None}
