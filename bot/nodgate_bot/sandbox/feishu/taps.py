"""A tap on a card: what Feishu's client lets a person send, and what it makes of the app's answer."""

import re
from dataclasses import dataclass

from nodgate_bot.sandbox.feishu import cards, elements, shapes
from nodgate_bot.sandbox.feishu.envelopes import compact
from nodgate_bot.sandbox.feishu.messages import CARD_SECONDS, MAX_CARD_BYTES
from nodgate_bot.sandbox.feishu.tenant import CardToken, FeishuError, Message, Tenant, User
from nodgate_bot.sandbox.server import Json, Reply, json_object

NOT_SET_UP = 200340
TOO_SLOW = 200341
NO_CONNECTION = 200342
NOT_200 = 200671
WRONG_SHAPE = 200672
BAD_CARD = 200673
OLD_CARD = 200830

TOAST_TYPES = ("info", "success", "warning", "error")
_PICKED = {"date_picker": shapes.DATE, "picker_time": shapes.TIME, "picker_datetime": f"{shapes.DATE} {shapes.TIME}"}


@dataclass(frozen=True)
class TapResult:
    """What the person sees after a tap: an error code, or else the answer's toast and card."""

    reply: Reply
    error: int | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def toast(self) -> str:
        return str(self._toast.get("content", ""))

    @property
    def toast_type(self) -> str:
        return str(self._toast.get("type", ""))

    @property
    def _toast(self) -> Json:
        return dict(self.reply.json.get("toast", {})) if self.ok else {}


def find_button(tenant: Tenant, message: Message, wanted: int | str, stale: bool) -> tuple[Json, Json]:
    """The card and its button. With `stale`, the person's screen may still show an earlier card."""
    if message.recalled or tenant.now() - message.sent_at > CARD_SECONDS:
        raise ValueError("A card cannot be tapped once it is recalled, or after 14 days")
    for card in [message.card, *(reversed(message.edits) if stale else ())]:
        for index, button in enumerate(elements.tagged(card, "button")):
            names = (index, button.get("name"), elements.label(button))
            calls_app = _callback(button) or button.get("form_action_type") == "submit"
            if wanted in names and calls_app and not button.get("disabled"):
                return card, button
    raise ValueError(f"No button {wanted!r} calls the app; the card has {message.labels}")


def action(card: Json, button: Json, filled: Json, submits_value: bool) -> Json:
    """The `action` of a tap. Raises ValueError for what the client would not let a person send."""
    sent: Json = {"tag": "button", "timezone": "Asia/Shanghai"}
    is_submit = button.get("form_action_type") == "submit"
    if (callback := _callback(button)) and (submits_value or not is_submit):
        sent["value"] = callback["value"]
    if not is_submit:
        if filled:
            raise ValueError("This button submits no form")
        return sent
    form = next(each for each in elements.tagged(card, "form") if any(button is part for part in elements.walk(each)))
    controls = {each["name"]: each for each in elements.tagged(form, *shapes.CONTROLS)}
    if unknown := filled.keys() - controls.keys():
        raise ValueError(f"The form has no {sorted(unknown)}; it has {list(controls)}")
    values = {name: _entered(control, filled.get(name, _initial(control))) for name, control in controls.items()}
    # What an empty control sends is unconfirmed: nothing, unless the caller names None, "" or [] for it.
    entered = {name: value for name, value in values.items() if value is not None or name in filled}
    return sent | {"name": button["name"], "form_value": entered}


def event(tenant: Tenant, user: User, message: Message, tapped: Json) -> Json:
    operator = {"tenant_key": user.tenant_key, "open_id": user.open_id}
    if user.union_id:
        operator["union_id"] = user.union_id
    if "contact:user.employee_id:readonly" in tenant.scopes:
        operator["user_id"] = user.user_id
    token = tenant.new_id("c-")
    tenant.card_tokens[token] = CardToken(message, tenant.now())
    return {
        "schema": "2.0",
        "header": {
            "event_id": tenant.new_id("event"),
            "token": tenant.verification_token,
            "create_time": str(int(tenant.now() * 1_000_000)),
            "event_type": "card.action.trigger",
            "tenant_key": tenant.tenant_key,
            "app_id": tenant.app_id,
        },
        "event": {
            "operator": operator,
            "token": token,
            "host": "im_message",
            "action": tapped,
            "context": {"open_message_id": message.message_id, "open_chat_id": message.chat_id},
        },
    }


def old_event(new: Json) -> Json:
    """The same tap as `card.action.trigger_v1`, which has no header."""
    event = new["event"]
    return {**event["operator"], **event["context"], "token": event["token"], "action": event["action"]}


def apply_answer(tenant: Tenant, message: Message | None, reply: Reply) -> TapResult:
    if not reply.in_time:
        return TapResult(reply, TOO_SLOW if reply.timed_out else NO_CONNECTION)
    if reply.status != 200:
        return TapResult(reply, NOT_200)
    answer = json_object(reply.body)
    if answer is None or not _is_well_shaped(answer):
        return TapResult(reply, WRONG_SHAPE)
    if "card" not in answer:
        return TapResult(reply)
    card = answer["card"]["data"]
    if card.get("schema") != "2.0":
        return TapResult(reply, OLD_CARD)
    try:
        cards.checked(tenant, card)
    except FeishuError as error:
        tenant.warnings.append(f"the card in an answer was refused: {error}")
        return TapResult(reply, BAD_CARD)
    if len(compact(card)) > MAX_CARD_BYTES:
        return TapResult(reply, BAD_CARD)
    if message:
        message.replace_card(card)
    return TapResult(reply)


def _is_well_shaped(answer: Json) -> bool:
    for name, part in answer.items():
        match name, part:
            case "toast", {"type": kind, **words} if kind in TOAST_TYPES and words.keys() <= {"content", "i18n"}:
                if not (isinstance(words.get("content"), str) or isinstance(words.get("i18n"), dict)):
                    return False
            case "card", {"type": "raw", "data": dict(), **rest} if not rest:
                pass
            case _:
                return False
    return True


def _callback(button: Json) -> Json | None:
    return next((each for each in button.get("behaviors", ()) if each["type"] == "callback"), None)


def _initial(control: Json) -> object:
    for name in ("default_value", "initial_option", "selected_values", "checked"):
        if name in control:
            return control[name]
    for name in ("initial_date", "initial_time", "initial_datetime"):
        if name in control:
            return f"{control[name]} +0800"
    return None


def _has_its_form(tag: str, value: object) -> bool:
    if tag == "checker":
        return isinstance(value, bool)
    if tag.startswith("multi_"):
        return isinstance(value, list)
    return isinstance(value, str) and (tag not in _PICKED or bool(re.fullmatch(_PICKED[tag] + r" [+-]\d{4}", value)))


def _entered(control: Json, value: object) -> object:
    name = control["name"]
    if value in (None, "", []):
        if control.get("required"):
            raise ValueError(f"The client does not submit the form while {name} is empty")
        return value
    if control["tag"] == "input" and len(str(value)) > control.get("max_length", 1000):
        raise ValueError(f"{name} does not take so many characters")
    if not _has_its_form(control["tag"], value):
        raise ValueError(f"A {control['tag']} cannot give {value!r}")
    if control["tag"] in ("select_static", "multi_select_static"):
        offered = [option["value"] for option in control["options"]]
        if any(each not in offered for each in (value if isinstance(value, list) else [value])):
            raise ValueError(f"{name} offers only {offered}")
    return value
