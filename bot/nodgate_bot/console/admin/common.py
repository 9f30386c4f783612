"""What the Admin pages share."""

from nodgate_bot.console.visit import Visit
from nodgate_engine.errors import Invalid

LONGEST_TEXT = 500


def reason_of(visit: Visit) -> str:
    return short(visit, visit.form.get("reason", ""))


def short(visit: Visit, text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise Invalid(visit.say("admin.too-long", most=LONGEST_TEXT))
    return text.strip()


def chosen(visit: Visit, field: str, *choices: str) -> str:
    if (value := visit.form.get(field, "")) not in choices:
        raise Invalid(visit.say("admin.choose", field=field, choices=", ".join(choices)))
    return value
