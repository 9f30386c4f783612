"""The group webhook."""

import re

from ..wire import Json
from .company import Company
from .errors import WeComError
from .messaging import content_of
from .model import GroupMessage, masked_links

_MAX_BYTES = {"text": 2048, "markdown": 4096, "markdown_v2": 4096}
_MENTION_LISTS = ("mentioned_list", "mentioned_mobile_list")


def send(company: Company, key: str, body: Json) -> Json:
    if key not in company.webhooks:
        raise WeComError(93000, "invalid webhook url")
    msgtype = str(body.get("msgtype"))
    if msgtype not in _MAX_BYTES:
        raise WeComError(40008, "invalid message type")
    content = content_of(body, _MAX_BYTES[msgtype])
    if company.over_limit(key, company.webhook_rate):
        raise WeComError(45009, "api freq out of limit")
    notified = _listed(company, body)
    if msgtype != "markdown_v2":
        notified += ["@all" if name == "all" else name for name in re.findall(r"<@([^<>\s]+)>", content)]
    # Plain text renders anchors, but not Markdown's links.
    links = masked_links(content.replace("](", "") if msgtype == "text" else content)
    company.webhooks[key].append(GroupMessage(msgtype, content, list(dict.fromkeys(notified)), links))
    return {}


def _listed(company: Company, body: Json) -> list[str]:
    inner, notified = body[body["msgtype"]], []
    for name in _MENTION_LISTS:
        works = body["msgtype"] == "text" and isinstance(inner.get(name), list)
        if works:
            notified += [str(each) for each in inner[name]]
        if name in body or (name in inner and not works):
            company.warnings.append(f"{name} notified nobody: it works only as a list inside text")
    return notified
