"""What the app can read of people, departments and user groups. A field whose scope it lacks is left out."""

from nodgate_bot.sandbox.feishu.api import Endpoint, Request, page
from nodgate_bot.sandbox.feishu.tenant import ROOT_DEPARTMENT, FeishuError, Tenant, User, UserGroup
from nodgate_bot.sandbox.server import Json

MAX_EMAILS = 50
MAX_DEPARTMENTS_AT_ONCE = 500
_BASE_SCOPE = "contact:contact.base:readonly"
_GROUP_SCOPE = "contact:group:readonly"
_USER_ID_SCOPE = "contact:user.employee_id:readonly"
_STATUS_FLAGS = ("is_activated", "is_frozen", "is_resigned", "is_exited", "is_unjoin")
_BAD_FIELD = 99992402


def get_user(tenant: Tenant, request: Request) -> Json:
    kind = _user_id_kind(tenant, request.query.get("user_id_type"))
    user = next((each for each in tenant.users.values() if getattr(each, kind) == request.path["user_id"]), None)
    if user is None:
        raise FeishuError(41012, "user id invalid error")
    if not _sees(tenant, user):
        raise FeishuError(41050, "no user authority error")
    return {"user": _user_record(tenant, request, user)}


def find_by_email(tenant: Tenant, request: Request) -> Json:
    """It never finds a company mailbox."""
    kind = _user_id_kind(tenant, request.query.get("user_id_type"))
    emails = request.body.get("emails", [])
    if not isinstance(emails, list) or len(emails) > MAX_EMAILS:
        raise FeishuError(_BAD_FIELD, "field validation failed: emails")
    ids = {user.email: getattr(user, kind) for user in _present(tenant) if user.email}
    return {"user_list": [{"email": each} | ({"user_id": ids[each]} if each in ids else {}) for each in emails]}


def list_staff(tenant: Tenant, request: Request) -> Json:
    """Those who are directly in a department."""
    department = _department_in_range(tenant, request, request.query.get("department_id", ""))
    staff = [user for user in _present(tenant) if department in _departments_of(user)]
    return page(request, [_user_record(tenant, request, user) for user in staff], default=10, most=50)


def get_department(tenant: Tenant, request: Request) -> Json:
    department = _department_in_range(tenant, request, request.path["department_id"])
    return {"department": _department_record(tenant, department)}


def list_children(tenant: Tenant, request: Request) -> Json:
    found = _children(tenant, _department_in_range(tenant, request, request.path["department_id"]))
    if request.query.get("fetch_child") == "true":
        for each in found:  # which grows
            found += _children(tenant, each)
        if len(found) > MAX_DEPARTMENTS_AT_ONCE:
            raise FeishuError(43010, "big dept forbid recursion error")
    return page(request, [_department_record(tenant, each) for each in found], default=10, most=50)


def get_group(tenant: Tenant, request: Request) -> Json:
    return {"group": {"id": request.path["group_id"], "name": _group_in_range(tenant, request).name}}


def list_group_members(tenant: Tenant, request: Request) -> Json:
    group = _group_in_range(tenant, request)
    kind = request.query.get("member_type", "user")
    id_kind = request.query.get("member_id_type", "open_id")
    if kind == "user" and id_kind != "department_id":
        ids = [getattr(tenant.users[each], _user_id_kind(tenant, id_kind)) for each in group.users]
    elif kind == "department" and id_kind in ("open_id", "department_id"):
        ids = [_custom_id(each) if id_kind == "department_id" else each for each in group.departments]
    else:
        raise FeishuError(41072, "member_type not match member_id_type")
    found = page(request, [{"member_id": each, "member_type": kind} for each in ids], default=50, most=100)
    found["memberlist"] = found.pop("items")
    return found


def list_range(tenant: Tenant, request: Request) -> Json:
    """The top of the contacts range: nothing that lies inside a department which it lists."""
    seen = [id_ for id_, department in tenant.departments.items() if department.visible]
    loose = [user.open_id for user in _present(tenant) if not set(user.departments) & set(seen)]
    entries = [{"user_ids": each} for each in loose if _USER_ID_SCOPE in tenant.scopes]
    entries += [{"department_ids": each} for each in seen if tenant.departments[each].parent not in seen]
    entries += [{"group_ids": id_} for id_, group in tenant.groups.items() if group.visible]
    found = page(request, entries, default=50, most=100)
    for entry in found.pop("items"):
        for field, id_ in entry.items():
            found.setdefault(field, []).append(id_)
    return found


def _user_id_kind(tenant: Tenant, asked: str | None) -> str:
    if asked not in (None, "open_id", "union_id", "user_id"):
        raise FeishuError(_BAD_FIELD, "field validation failed: the kind of user id")
    if asked == "user_id":
        tenant.require_scope(_USER_ID_SCOPE)
    return asked or "open_id"


def _sees(tenant: Tenant, user: User) -> bool:
    return user.visible and user.tenant_key == tenant.tenant_key


def _present(tenant: Tenant) -> list[User]:
    return [user for user in tenant.users.values() if _sees(tenant, user) and not user.is_resigned]


def _departments_of(user: User) -> list[str]:
    return user.departments or [ROOT_DEPARTMENT]


def _user_record(tenant: Tenant, request: Request, user: User) -> Json:
    departments = [_custom_id(each) if _wants_custom_ids(request) else each for each in _departments_of(user)]
    status = {flag: getattr(user, flag) for flag in _STATUS_FLAGS}
    by_scope: dict[str, Json] = {
        _USER_ID_SCOPE: {"user_id": user.user_id},
        "contact:user.base:readonly": {"name": user.name},
        "contact:user.email:readonly": {"email": user.email},
        "contact:user.department:readonly": {"department_ids": departments, "leader_user_id": user.leader},
        "contact:user.employee:readonly": {"status": status, "enterprise_email": user.company_email},
    }
    record: Json = {"open_id": user.open_id, "union_id": user.union_id}
    for scope in by_scope.keys() & tenant.scopes:
        record |= {name: value for name, value in by_scope[scope].items() if value}
    return record


def _wants_custom_ids(request: Request) -> bool:
    return request.query.get("department_id_type") == "department_id"


def _custom_id(open_id: str) -> str:
    """The id that the admin console shows. That of `od-sales` is `sales`."""
    return open_id.removeprefix("od-")


def _department_in_range(tenant: Tenant, request: Request, asked: str) -> str:
    """Gives its open id. The root is in range only if everything is."""
    if asked == ROOT_DEPARTMENT:
        colleagues = [user for user in tenant.users.values() if user.tenant_key == tenant.tenant_key]
        if all(user.visible for user in colleagues) and all(each.visible for each in tenant.departments.values()):
            return asked
        raise FeishuError(40004, "no dept authority error", 403)
    open_id = f"od-{asked}" if _wants_custom_ids(request) else asked
    if open_id not in tenant.departments or not tenant.departments[open_id].visible:
        raise FeishuError(40004, "no dept authority error", 403)
    return open_id


def _children(tenant: Tenant, parent: str) -> list[str]:
    return [id_ for id_, each in tenant.departments.items() if each.parent == parent and each.visible]


def _department_record(tenant: Tenant, open_id: str) -> Json:
    if open_id == ROOT_DEPARTMENT or "contact:department.base:readonly" not in tenant.scopes:
        return {"open_department_id": open_id}
    return {
        "open_department_id": open_id,
        "department_id": _custom_id(open_id),
        "name": tenant.departments[open_id].name,
    }


def _group_in_range(tenant: Tenant, request: Request) -> UserGroup:
    group = tenant.groups.get(request.path["group_id"])
    if group is None:
        raise FeishuError(42002, "invalid group_id")
    if not group.visible:
        raise FeishuError(42009, "no user group authority error", 403)
    return group


ENDPOINTS = [
    Endpoint("staff", "GET", "contact/v3/users/find_by_department", list_staff, _BASE_SCOPE),
    Endpoint("user", "GET", "contact/v3/users/{user_id}", get_user, _BASE_SCOPE),
    Endpoint("user_by_email", "POST", "contact/v3/users/batch_get_id", find_by_email, "contact:user.id:readonly"),
    Endpoint("department", "GET", "contact/v3/departments/{department_id}", get_department, _BASE_SCOPE),
    Endpoint("children", "GET", "contact/v3/departments/{department_id}/children", list_children, _BASE_SCOPE),
    Endpoint("group", "GET", "contact/v3/group/{group_id}", get_group, _GROUP_SCOPE),
    Endpoint("group_members", "GET", "contact/v3/group/{group_id}/member/simplelist", list_group_members, _GROUP_SCOPE),
    Endpoint("range", "GET", "contact/v3/scopes", list_range, _BASE_SCOPE),
]
