"""The API's front door: access tokens, trusted IP and request encoding, and the directory."""

import math
import re
import secrets
from collections.abc import Callable

from nodgate_bot.sandbox.server import Answer, Json, json_object
from nodgate_bot.sandbox.wecom import messages
from nodgate_bot.sandbox.wecom.company import Company, WeComError

TOKEN_SECONDS = 7200
BLOCK_SECONDS = 3600
# JSON has no other way to write control characters, so their escapes pass.
_UNICODE_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*\\u(?!00[01])[0-9a-fA-F]{4}")


def call(company: Company, verb: str, endpoint: str, query: Json, raw: bytes) -> Answer:
    try:
        if endpoint == "gettoken":
            result = _issue_token(company, query)
        elif endpoint == "webhook/send":
            result = messages.send_to_webhook(company, query.get("key", ""), _body(verb, raw))
        elif endpoint in _READS:
            _admit(company, endpoint, query)
            result = _READS[endpoint](company, query)
        elif endpoint in _WRITES:
            _admit(company, endpoint, query)
            result = _WRITES[endpoint](company, _body(verb, raw))
        else:
            return Answer("Not Found", 404)
    except WeComError as error:
        return error.answer()
    return Answer({"errcode": 0, "errmsg": "ok", **result})


def _issue_token(company: Company, query: Json) -> Json:
    now = company.now()
    if now < company.blocked_until:
        raise WeComError(45009, "this ip is blocked after repeated wrong secrets")
    if query.get("corpid") != company.corp_id:
        raise WeComError(40013, "invalid corpid")
    if query.get("corpsecret") != company.secret:
        if company.over_limit("", company.wrong_secret_rate):
            company.blocked_until = now + BLOCK_SECONDS
        raise WeComError(40001, "invalid credential")
    if company.token_expiry.get(company.access_token, now) <= now:
        company.access_token = f"tok_{secrets.token_hex(16)}"
        company.token_expiry[company.access_token] = now + TOKEN_SECONDS
    remaining = min(math.ceil(company.token_expiry[company.access_token] - now), TOKEN_SECONDS)
    return {"access_token": company.access_token, "expires_in": remaining}


def _admit(company: Company, endpoint: str, query: Json) -> None:
    token = query.get("access_token")
    if not token:
        raise WeComError(41001, "access_token missing")
    if token not in company.token_expiry:
        raise WeComError(40014, "invalid access_token")
    if company.token_expiry[token] <= company.now():
        raise WeComError(42001, "access_token expired")
    if not company.trusted_ip:
        raise WeComError(60020, "not allow to access from your ip, from ip: 127.0.0.1")
    if company.over_limit(endpoint, *company.endpoint_rates):
        raise WeComError(45009, "api freq out of limit")


def _body(verb: str, raw: bytes) -> Json:
    if verb != "POST":
        raise WeComError(43002, "require POST method")
    body = json_object(raw)
    if body is None:
        raise WeComError(47001, "data format error")
    if _UNICODE_ESCAPE.search(raw):
        raise WeComError(40033, r"invalid charset: \uxxxx escapes are not allowed")
    return body


def _user(company: Company, query: Json) -> Json:
    user = company.users.get(query.get("userid", ""))
    if user is None:
        raise WeComError(60111, "userid not found")
    if not user.visible:
        raise WeComError(60011, "no privilege to access/modify contact/party/agent")
    return {
        "userid": user.userid,
        "name": user.name,
        "status": user.status,
        "department": list(user.departments),
        "is_leader_in_dept": [0] * len(user.departments),
        "direct_leader": [user.leader] if user.leader and company.visible_user(user.leader) else [],
        "main_department": next(iter(user.departments), 0),
        "position": "",
        "alias": "",
    }


def _tag(company: Company, query: Json) -> Json:
    tag_id = query.get("tagid", "")
    tag = company.tags.get(int(tag_id)) if tag_id.isdecimal() else None
    if tag is None:
        raise WeComError(40068, "invalid tagid")
    members = filter(None, map(company.visible_user, tag.users))
    return {
        "tagname": tag.name,
        "userlist": [{"userid": user.userid, "name": user.name} for user in members],
        "partylist": list(tag.departments),
    }


def _plain_userids(company: Company, body: Json) -> Json:
    wanted = body.get("open_userid_list")
    if not isinstance(wanted, list) or not 0 < len(wanted) <= 1000:
        raise WeComError(40058, "invalid open_userid_list")
    users = {each: company.visible_user(company.open_userids.get(each, "")) for each in map(str, wanted)}
    return {
        "userid_list": [{"open_userid": each, "userid": user.userid} for each, user in users.items() if user],
        "invalid_open_userid_list": [each for each, user in users.items() if not user],
    }


_READS: dict[str, Callable[[Company, Json], Json]] = {
    "user/get": _user,
    "tag/get": _tag,
    "auth/getuserinfo": lambda company, query: company.login.exchange(query.get("code", "")),
}
_WRITES: dict[str, Callable[[Company, Json], Json]] = {
    "message/send": messages.send,
    "message/update_template_card": messages.update_card,
    "message/recall": messages.recall,
    "batch/openuserid_to_userid": _plain_userids,
}
