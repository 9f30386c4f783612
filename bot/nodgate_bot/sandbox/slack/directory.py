"""The methods that say who is who."""

from ..wire import Json
from .arguments import required
from .errors import SlackError
from .model import User
from .workspace import Workspace


def auth_test(workspace: Workspace, arguments: Json) -> Json:
    return {
        "url": f"{workspace.base_url}/",
        "team": "Sandbox",
        "team_id": workspace.team_id,
        "user": workspace.users[workspace.bot_user_id].name,
        "user_id": workspace.bot_user_id,
        "bot_id": workspace.bot_id,
        "is_enterprise_install": False,
    }


def user_info(workspace: Workspace, arguments: Json) -> Json:
    user = workspace.users.get(str(arguments.get("user")))
    if user is None:
        raise SlackError("user_not_found")
    return {"user": _describe(workspace, user)}


def user_by_email(workspace: Workspace, arguments: Json) -> Json:
    email = required(arguments, "email").casefold()
    for user in workspace.users.values():
        if user.team == workspace.team_id and not user.deleted and (user.email or "").casefold() == email:
            return {"user": _describe(workspace, user)}
    raise SlackError("users_not_found")


def group_members(workspace: Workspace, arguments: Json) -> Json:
    members = workspace.groups.get(required(arguments, "usergroup"))
    if members is None:
        raise SlackError("no_such_subteam")
    return {"users": list(members)}


def _describe(workspace: Workspace, user: User) -> Json:
    profile = {"real_name": user.name, "display_name": user.name, "team": user.team}
    described: Json = {"id": user.id, "team_id": user.team, "name": user.name, "is_bot": user.bot}
    if user.deleted:
        described["deleted"] = True
    if user.team != workspace.team_id:
        return {**described, "profile": profile, "is_stranger": False}
    if user.email and "users:read.email" in workspace.scopes:
        profile["email"] = user.email
    membership = {"real_name": user.name, "is_restricted": user.guest, "is_ultra_restricted": False}
    return {**described, **membership, "profile": profile}
