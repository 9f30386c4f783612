"""Card JSON 2.0: which cards Feishu accepts."""

from nodgate_bot.sandbox.feishu import elements
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Tenant
from nodgate_bot.sandbox.server import Json

MAX_ELEMENTS = 200
BAD_JSON = 200621
OVER_LIMIT = 11310


def bad_card(sub_code: int, problem: str) -> FeishuError:
    return FeishuError(230099, f"Failed to create card content, ext=ErrCode: {sub_code}; ErrMsg: {problem}; ")


def checked(tenant: Tenant, card: object) -> Json:
    """Return the card, or raise Feishu's error."""
    if not isinstance(card, dict) or card.get("schema") != "2.0":
        raise bad_card(BAD_JSON, "not a 2.0 card")
    if len(list(elements.walk(card))) > MAX_ELEMENTS:
        raise bad_card(OVER_LIMIT, "element exceeds the limit")
    for image in elements.tagged(card, "img"):
        if image.get("img_key") not in tenant.images:
            raise bad_card(200570, "card contains invalid image keys")
    return card
