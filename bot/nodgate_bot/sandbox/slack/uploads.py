"""The three steps of an external file upload."""

from ..wire import Answer, Json
from .arguments import integer, required, structured
from .errors import SlackError
from .model import File, Message
from .workspace import Workspace


def reserve(workspace: Workspace, arguments: Json) -> Json:
    file = File(workspace.new_id("F"), required(arguments, "filename"), integer(arguments, "length", 0))
    if file.length <= 0:
        raise SlackError("invalid_arguments")
    workspace.uploads[file.id] = file
    return {"file_id": file.id, "upload_url": f"{workspace.base_url}/upload/{file.id}"}


def receive(workspace: Workspace, file_id: str, content: bytes) -> Answer:
    file = workspace.uploads.get(file_id)
    if file is None:
        return Answer("file_not_found", 404)
    if len(content) != file.length:
        return Answer(f"expected {file.length} bytes, got {len(content)}", 400)
    file.content = content
    return Answer(f"OK - {file.length}")


def complete(workspace: Workspace, arguments: Json) -> Json:
    entries = structured(arguments, "files")
    if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
        raise SlackError("invalid_arguments")
    titles = {str(entry.get("id")): entry.get("title") for entry in entries}
    if not all(file_id in workspace.uploads and workspace.uploads[file_id].content for file_id in titles):
        raise SlackError("file_not_found")
    channel = workspace.find_channel(arguments["channel_id"]) if arguments.get("channel_id") else None
    if channel and not channel.member:
        raise SlackError("not_in_channel")
    files = [workspace.uploads.pop(file_id) for file_id in titles]
    for file in files:
        file.title = titles[file.id] or file.filename
    if channel:
        comment, thread_ts = str(arguments.get("initial_comment") or ""), arguments.get("thread_ts")
        share = Message(channel.id, workspace.new_ts(), comment, thread_ts=thread_ts, files=files)
        workspace.publish(share)
        for file in files:
            file.channel, file.thread_ts = share.channel, share.thread_ts
    workspace.files.extend(files)
    return {"files": [file.to_wire() for file in files]}
