"""Sends a file to Slack, in three calls. Nobody can see it until the last.

Each function raises TryLater or Undeliverable.
"""

import aiohttp

from nodgate._network import cause_of
from nodgate_bot.platforms.slack.client import SlackClient
from nodgate_bot.platforms.text import visible
from nodgate_bot.platforms.uploads import UPLOAD_TIMEOUT, FileBody, own_errors_first
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.files import File
from nodgate_engine.ports import Chunks


def problem_with(file: File) -> str | None:
    """Why Slack will not take this file, with the fix."""
    return None if file.size else f"Slack takes no empty file, and `{file.name}` is empty; leave it out"


async def upload(api: SlackClient, file: File, chunks: Chunks) -> str:
    """The first two calls, which are harmless to repeat. Returns Slack's id of the file, for `share`."""
    if problem := problem_with(file):
        raise Undeliverable(problem)
    ticket = await api.call("files.getUploadURLExternal", filename=visible(file.name), length=file.size)
    url = ticket.get("upload_url")
    file_id = ticket.get("file_id")
    session = api.client.session
    if not isinstance(url, str) or not isinstance(file_id, str) or session is None:
        raise TryLater("Slack's answer to files.getUploadURLExternal holds no address")
    try:
        with own_errors_first():
            body = FileBody(file, chunks)
            async with session.post(url, data=body, timeout=UPLOAD_TIMEOUT, allow_redirects=False) as reply:
                status = reply.status
    except (aiohttp.ClientError, TimeoutError) as error:  # its text would hold the address, which is a secret
        problem = f"Slack did not answer the upload of `{file.name}` ({cause_of(error)})"
        raise TryLater(f"{problem}; check that this machine can reach files.slack.com") from None
    if status == 200:
        return file_id
    problem = f"Slack failed the upload of `{file.name}`: HTTP {status}"
    if status in (408, 429) or status >= 500:
        raise TryLater(problem)
    raise Undeliverable(problem)


async def share(
    api: SlackClient, file_id: str, file: File, *, channel: str | None = None, thread_ts: str | None = None
) -> None:
    """The last call, which shows the file in a conversation. With no `channel`, it is only for an `image` block.

    `channel` is the id that `chat.postMessage` returned, and never a person's. After TryLater it may have worked.
    """
    files = [{"id": file_id, "title": visible(file.name)}]
    await api.call("files.completeUploadExternal", files=files, channel_id=channel, thread_ts=thread_ts)
