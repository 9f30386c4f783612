"""Writes a new gateway's folder, and says what to do next."""

import os
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from argon2 import PasswordHasher

from nodgate_bot.platforms.slack.init import slack_manifest
from nodgate_bot.starter.questions import CREDENTIALS, TEMPLATES, Mode, render
from nodgate_engine.errors import Conflict, Invalid

CONFIG, SECRETS, WORKFLOW, MANIFEST = "nodgate.yml", ".env", "workflows/hello.yaml", "slack-manifest.yml"
_IGNORED = (SECRETS, "nodgate.db*", "nodgate.key", ".nodgate-*")

CREATE_APP = "At https://api.slack.com/apps, create an app from the manifest and install it to your workspace"


def refuse_to_overwrite(folder: Path) -> None:
    if taken := [name for name in (CONFIG, SECRETS, WORKFLOW, MANIFEST) if os.path.lexists(folder / name)]:
        raise Conflict(f"{folder / taken[0]} exists, so nothing was written; name a new folder: nodgate init FOLDER")


def manifest_for(mode: Mode, answers: Mapping[str, str]) -> str | None:
    if not mode.startswith("slack"):
        return None
    return slack_manifest(answers["public_url"] if mode == "slack-callbacks" else None)


def write(folder: Path, mode: Mode, port: int, answers: Mapping[str, str]) -> list[str]:
    """The names of the files written."""
    platform = None if mode == "console" else mode.partition("-")[0]
    texts = {
        SECRETS: _dotenv(mode, answers),
        CONFIG: render("nodgate.yml.j2", mode=mode, platform=platform, port=port, **answers),
        WORKFLOW: (TEMPLATES / "hello.yaml").read_text(encoding="utf-8"),
    }
    if manifest := manifest_for(mode, answers):
        texts[MANIFEST] = manifest
    try:
        with ExitStack() as undo:
            for name, text in texts.items():
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600 if name == SECRETS else 0o666, exist_ok=False)
                undo.callback(path.unlink)
                path.write_text(text, encoding="utf-8")
            _ignore_secrets(folder / ".gitignore")
            undo.pop_all()
    except OSError as error:
        raise Invalid(f"cannot write {error.filename or folder}: {error.strerror}; name another folder") from None
    return [*texts, ".gitignore"]


def _dotenv(mode: Mode, answers: Mapping[str, str]) -> str:
    values = {each.variable: answers[each.key] for each in CREDENTIALS if mode in each.modes} | {
        "NODGATE_SIGNING_KEY": secrets.token_hex(32),
        "NODGATE_AGENT_KEY": secrets.token_hex(32),
        "NODGATE_ADMIN_KEY": secrets.token_hex(32),
        "NODGATE_ADMIN_PASSWORD_HASH": PasswordHasher().hash(answers["password"]),
    }
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'"})
    lines = (f"{name}='{value.translate(escapes)}'\n" for name, value in values.items())
    return "# Secrets for nodgate.yml. Keep this file out of version control.\n" + "".join(lines)


def _ignore_secrets(path: Path) -> None:
    with path.open("a+b") as file:
        file.seek(0)
        present = file.read()
        missing = [line.encode() + b"\n" for line in _IGNORED if line.encode() not in present.splitlines()]
        file.writelines([b"\n", *missing] if missing and present and not present.endswith(b"\n") else missing)


def next_steps(folder: Path, mode: Mode, port: int, answers: Mapping[str, str]) -> Iterator[str]:
    address = answers["public_url"].rstrip("/") or f"http://127.0.0.1:{port}"
    if folder.resolve() != Path.cwd():
        yield f"cd {shlex.quote(str(folder))}"
    if mode.startswith("slack") and not answers["slack_bot_token"]:
        yield f"{CREATE_APP}. The manifest is also in {MANIFEST}."
    for each in CREDENTIALS:
        if mode in each.modes and not answers[each.key]:
            yield f"Set {each.variable} in {SECRETS}. {each.prompt}."
    if answers.get("channel"):
        yield f"In the channel {answers['channel']}, type: /invite @nodgate"
    yield "nodgate serve            # leave it running, and go on in another terminal"
    if mode == "slack-callbacks":
        yield f"Under the Slack app's Event Subscriptions, have Slack verify {address}/slack/events"
    if mode == "wecom-callbacks":
        yield f"Under the WeCom app's 接收消息, save the URL {address}/wecom/callback"
    if mode.startswith("wecom"):
        yield "Add this server's address to the app's trusted IPs (企业可信IP). `nodgate doctor` names the address."
    if mode == "wecom-robot":
        yield "Send the robot any message, as it may write only to those who have written to it."
    yield "nodgate doctor" if mode == "console" else "nodgate doctor --send    # checks the set-up, then posts a card"
    yield "nodgate run hello"
    yield f"Approve it {'' if mode == 'console' else 'on the card, or '}at {address}/console as {answers['name']}."
    yield f"To approve in a terminal: . ./{SECRETS}; NODGATE_KEY=$NODGATE_ADMIN_KEY nodgate approve RUN"
    yield f"Your own code and `nodgate exec` need: export NODGATE_URL={address} NODGATE_KEY=$NODGATE_AGENT_KEY"
