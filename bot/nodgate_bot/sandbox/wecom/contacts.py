"""WeCom's directory, as an app that was made after June 2022 sees it."""

from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.wecom.company import Company, WeComError


def get_user(company: Company, query: Json) -> Json:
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


def get_tag(company: Company, query: Json) -> Json:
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


def plain_userids(company: Company, body: Json) -> Json:
    wanted = body.get("open_userid_list")
    if not isinstance(wanted, list) or not 0 < len(wanted) <= 1000:
        raise WeComError(40058, "invalid open_userid_list")
    users = {each: company.visible_user(company.open_userids.get(each, "")) for each in map(str, wanted)}
    return {
        "userid_list": [{"open_userid": each, "userid": user.userid} for each, user in users.items() if user],
        "invalid_open_userid_list": [each for each, user in users.items() if not user],
    }


def list_departments(company: Company, query: Json) -> Json:
    """A department and all the visible ones below it."""
    found = [_department_id(company, query.get("id") or "1")]
    for parent in found:
        found += [number for number, each in company.departments.items() if each.parent == parent]
    departments = {number: company.departments[number] for number in found}
    return {
        "department": [
            {"id": number, "name": each.name, "parentid": each.parent, "order": 0}
            for number, each in departments.items()
            if each.visible
        ]
    }


def list_members(company: Company, query: Json) -> Json:
    """Those of the department itself, and of none below it."""
    department = _department_id(company, query.get("department_id", ""))
    users = [user for user in company.users.values() if user.visible and department in user.departments]
    return {"userlist": [{"userid": each.userid, "name": each.name, "department": each.departments} for each in users]}


def userid_by_email(company: Company, body: Json) -> Json:
    if company.unknown_emails_left <= 0:
        raise WeComError(45009, "api freq out of limit")
    field = {1: "company_email", 2: "email"}.get(body.get("email_type", 1))
    email = body.get("email")
    if field is None or not isinstance(email, str) or "@" not in email:
        raise WeComError(40058, "invalid email or email_type")
    for user in company.users.values():
        if user.visible and getattr(user, field).lower() == email.lower():
            return {"userid": user.userid}
    company.unknown_emails_left -= 1
    raise WeComError(46004, "user no exist")


def _department_id(company: Company, given: str) -> int:
    department = company.departments.get(int(given)) if given.isdecimal() else None
    if department is None:
        raise WeComError(60123, "invalid party id")
    if not department.visible:
        raise WeComError(60011, "no privilege to access/modify contact/party/agent")
    return int(given)
