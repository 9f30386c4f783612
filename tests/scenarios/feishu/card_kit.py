"""Reading and pressing Feishu's cards, as a person does."""

from nodgate_bot.sandbox.feishu import elements
from tests.scenarios.chat.kit import keep_only
from tests.support.rig import merge_config

_CONTROLS = ("input", "select_static", "multi_select_static", "date_picker", "picker_time", "picker_datetime")


def with_feishu(rig, *, http=False):
    rig.config = merge_config(rig.config, merge_config(rig.feishu_config(http=http), {"feishu": {"language": "en"}}))
    return rig


def feishu_alone(rig, place="feishu:oc_ops"):
    return keep_only(with_feishu(rig), "feishu", place)


def shown(message, *, unfolded=False):
    """Its words, and the address behind each button that opens a page."""
    behaviors = [behavior for button in message.buttons for behavior in button.get("behaviors", ())]
    links = [each["default_url"] for each in behaviors if each["type"] == "open_url"]
    return "\n".join([message.shown if unfolded else message.visible_text, *links])


def buttons(message):
    """Those that call the gateway, by what they do."""
    return {button["name"].partition("_")[0]: button for button in message.buttons if "name" in button}


def token_on(message, verb):
    return buttons(message)[verb]["behaviors"][0]["value"]["t"]


def controls(message):
    """By the label that is on each, or above it."""
    found = {}
    label = ""
    for element in elements.walk(message.card):
        if element["tag"] in _CONTROLS:
            found[element["label"]["content"] if "label" in element else label] = element
        label = element.get("content", label)
    return {label.removesuffix(" (required)"): control for label, control in found.items()}


def tap_event(rig, person, message, verb, filled=None, *, token=None):
    """`filled` is by label, and so is an option. A button that a redraw has removed is still on their screen."""
    screens = (message.card, *reversed(message.edits))
    names = (button.get("name", "") for card in screens for button in elements.tagged(card, "button"))
    name = next(each for each in names if each.startswith(f"{verb}_"))
    asked = controls(message)
    form = {asked[label]["name"]: _entered(asked[label], value) for label, value in (filled or {}).items()}
    event = rig.feishu.tap_event(f"ou_{person}", message, name, form, stale=True)
    if token is not None:
        event["event"]["action"]["value"] = {"t": token}
    return event


async def press(rig, person, message, verb, filled=None, *, token=None):
    """Returns the toast."""
    await rig.feishu.connected()
    result = await rig.feishu.deliver(tap_event(rig, person, message, verb, filled, token=token))
    assert result.ok, result
    assert result.reply.json.keys() == {"toast"}
    return result.toast


def _entered(control, value):
    keys = {option["text"]["content"]: option["value"] for option in control.get("options", ())}
    if not keys or not value:
        return value
    return [keys[each] for each in value] if isinstance(value, list) else keys[value]


async def ask(rig, source, place="feishu:oc_ops", *, inputs=None, **config):
    """Start a gateway with Feishu alone, and one run. Returns the run, and the card that Ann can read."""
    await feishu_alone(rig, place).start(source, **config)
    run = await rig.run(**inputs or {})
    await rig.settle()
    return run, await rig.feishu_card("oc_ops" if place == "feishu:oc_ops" else "ou_ann")
