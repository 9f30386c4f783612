"""Lays a flood's card out as a WeCom template card, and its later news as a message."""

from typing import Any

from nodgate_bot.platforms.flood_text import FloodText
from nodgate_bot.platforms.text import clip
from nodgate_bot.platforms.wecom.buttons import PRIMARY
from nodgate_bot.platforms.wecom.medium import Medium, Text

_OPENS_A_PAGE = 1


class FloodLayout:
    def __init__(self, text: FloodText, medium: Medium, *, can_be_asked: bool) -> None:
        """`can_be_asked`: whoever sends it also hears what members write."""
        self._text = text
        self._medium = medium
        self._hint = [text.say("flood.wecom.in-chat")] if can_be_asked and text.is_for_approvers else []

    def template(self, *, is_editable: bool) -> dict[str, Any]:
        """WeCom gives an edit code only for a card with buttons, which only an app that hears taps may send."""
        text = self._text
        medium = self._medium
        link = {"type": _OPENS_A_PAGE, "url": text.card.link}
        origin = text.say("asked-by", requester=text.caller)
        template = {
            "main_title": {"title": clip(text.news, medium.title), "desc": clip(origin, medium.subtitle)},
            "sub_title_text": clip("\n".join([*text.unchanging_lines, *self._hint]), medium.prose),
            "card_action": link,
        }
        if is_editable:
            button = {"text": text.say("flood.wecom.open"), "style": PRIMARY, **link}
            return {"card_type": "button_interaction", **template, "button_list": [button]}
        return {"card_type": "text_notice", **template, "jump_list": [{"title": text.link_label, **link}]}

    def message(self) -> Text:
        text = self._text
        lines = [self._medium.inert(line) for line in (text.title, *text.unchanging_lines, *self._hint)]
        return Text("\n".join([*lines, self._medium.link(text.link_label, text.card.link)]))
