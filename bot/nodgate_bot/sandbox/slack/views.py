"""The views.* methods, and what the answer to a submission does to a modal."""

from ..wire import Json, Reply
from .arguments import required, structured
from .block_kit import view_body
from .errors import SlackError
from .model import View
from .workspace import Workspace

TRIGGER_SECONDS = 3
MAX_STACKED_VIEWS = 3


def open_modal(workspace: Workspace, arguments: Json) -> Json:
    trigger = workspace.triggers.get(required(arguments, "trigger_id"))
    if trigger is None:
        raise SlackError("invalid_trigger_id")
    if trigger.used:
        raise SlackError("exchanged_trigger_id")
    if workspace.now() - trigger.issued_at > TRIGGER_SECONDS:
        raise SlackError("expired_trigger_id")
    view = workspace.new_view(trigger.user, view_body(structured(arguments, "view"), "modal"))
    trigger.used = True
    workspace.close_modals(trigger.user)
    workspace.modal_stacks[trigger.user] = [view]
    return {"view": workspace.view_to_wire(view)}


def update(workspace: Workspace, arguments: Json) -> Json:
    view = workspace.views.get(required(arguments, "view_id"))
    if view is None:
        raise SlackError("not_found")
    return _redraw(workspace, view, arguments)


def publish_home(workspace: Workspace, arguments: Json) -> Json:
    user = required(arguments, "user_id")
    if user not in workspace.users:
        raise SlackError("invalid_arguments")
    if user in workspace.homes:
        return _redraw(workspace, workspace.homes[user], arguments)
    workspace.homes[user] = workspace.new_view(user, view_body(structured(arguments, "view"), "home"))
    return {"view": workspace.view_to_wire(workspace.homes[user])}


def apply_submission_reply(workspace: Workspace, view: View, reply: Reply) -> None:
    """Close, annotate or replace the modal. After a bad reply it stays open, as it does in Slack."""
    if not reply.ok or view.id not in workspace.views:
        return
    stack = workspace.modal_stacks[view.user]
    action, errors = reply.json.get("response_action"), reply.json.get("errors")
    try:
        if not reply.body:
            workspace.close_modals(view.user, keep=stack.index(view))
        elif action == "clear":
            workspace.close_modals(view.user)
        elif action == "update":
            workspace.redraw(view, view_body(reply.json.get("view"), "modal"))
        elif action == "push" and len(stack) < MAX_STACKED_VIEWS:
            stack.append(workspace.new_view(view.user, view_body(reply.json.get("view"), "modal")))
        elif action == "errors" and isinstance(errors, dict) and errors and errors.keys() <= view.inputs.keys():
            view.errors = {block_id: str(error) for block_id, error in errors.items()}
        else:
            workspace.warnings.append(f"unusable reply to a submission: {reply.body}")
    except SlackError as error:
        workspace.warnings.append(f"invalid view in the reply to a submission: {error.answer().body}")


def _redraw(workspace: Workspace, view: View, arguments: Json) -> Json:
    if arguments.get("hash") not in (None, view.hash):
        raise SlackError("hash_conflict")
    workspace.redraw(view, view_body(structured(arguments, "view"), view.body["type"]))
    return {"view": workspace.view_to_wire(view)}
