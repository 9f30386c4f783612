"""Writes a new gateway's folder: all of it, or none."""

import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from argon2 import PasswordHasher

from nodgate_bot.starter.manifest import slack_manifest
from nodgate_bot.starter.questions import CREDENTIALS, Mode
from nodgate_bot.starter.rendering import TEMPLATES, render
from nodgate_engine.errors import Conflict, Invalid

CONFIG, SECRETS, WORKFLOW, MANIFEST = "nodgate.yml", ".env", "workflows/hello.yaml", "slack-manifest.yml"
_IGNORED = (SECRETS, "nodgate.db*", "nodgate.key", ".nodgate-*")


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
