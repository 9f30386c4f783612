"""Doctor's checks of the files, the database, the clock and the connectors."""

import os
from collections.abc import AsyncIterator, Iterator
from email.utils import parsedate_to_datetime
from pathlib import Path

from yarl import URL

from nodgate_bot.config import Config
from nodgate_bot.config.loading import existing_secrets, key_file, surroundings
from nodgate_bot.doctor.findings import UNREACHABLE, Checkup, Finding, fault, from_message, ok, warning
from nodgate_bot.setting_types import LOOPBACK
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Conflict, Invalid, NodgateError, NotFound
from nodgate_engine.ports import Clock
from nodgate_engine.services.database import Database, open_database
from nodgate_engine.store.migrate import Outdated
from nodgate_engine.workflow.catalog import load_folder

_SHORTEST_GOOD_KEY = 16

_SQLITE = "sqlite:///"

_CALLBACKS_REFUSED = 300
_DRIFTING = 30

# How each platform refuses a message with no content, once it has accepted the address.
_WECOM_EMPTY = (40008, 40058, 40063, 44004)
_SLACK_EMPTY = ("no_text", "invalid_payload")
_WECOM_GONE = (93000, 93004)
_SLACK_GONE = ("invalid_token", "no_service", "channel_not_found", "channel_is_archived", "action_prohibited")


def check_workflows(config: Config) -> Iterator[Finding]:
    workflows = load_folder(config.workflows, surroundings(config)).values()
    if not workflows:
        yield fault("workflows", f"there is no .yaml file in {config.workflows}", "add one, or correct `workflows`")
    for problem in (each for workflow in workflows for each in workflow.faults):
        found = from_message("workflows", problem.brief, "correct that line")
        yield warning(found.check, found.detail, str(found.fix)) if problem.warning else found
    if usable := sum(workflow.definition is not None for workflow in workflows):
        yield ok("workflows", f"{usable} of {len(workflows)} can run")


def check_keys(config: Config) -> Iterator[Finding]:
    keys = {f"api_keys.{name}": min(each.key, key=len) for name, each in config.api_keys.items()}
    keys |= {f"signing_keys.{index}": key for index, key in enumerate(config.signing_keys)}
    for name, key in keys.items():
        if len(key.get_secret_value()) < _SHORTEST_GOOD_KEY:
            yield warning("keys", f"`{name}` is short enough to guess", "make one with `openssl rand -hex 32`")
    dotenv = config.folder / ".env"
    if dotenv.is_file() and dotenv.stat().st_mode & 0o007:
        yield warning("keys", ".env is open to every user of this machine", "run `chmod 600 .env`")


def kind_of(config: Config) -> str:
    return "SQLite" if config.database.get_secret_value().startswith(_SQLITE) else "PostgreSQL"


async def check_database(config: Config, clock: Clock) -> tuple[Finding, bool]:
    """Also says whether the database has a worker."""
    url = config.database.get_secret_value()
    try:
        async with open_database(url, clock, create=False, if_older="refuse") as database:
            return await _judge_keys(database, config), await database.has_worker(GATEWAY)
    except NotFound:
        if url.startswith(_SQLITE):
            folder = next(filter(os.path.exists, Path(url.removeprefix(_SQLITE)).parents))
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                return fault("database", f"it cannot be created in {folder}", "name another `database`"), False
        return ok("database", "empty; `nodgate serve` will create the tables"), False
    except Outdated:
        return warning("database", "an earlier release wrote it", "take a backup; `nodgate serve` upgrades it"), False
    except NodgateError as error:
        return from_message("database", str(error), "check `database`, and that this user may write to it"), False


async def _judge_keys(database: Database, config: Config) -> Finding:
    try:
        await database.require_own_keys(GATEWAY, existing_secrets(config), key_file(config))
    except (Conflict, Invalid) as error:
        return from_message("database", str(error), "correct `signing_keys`")
    if await database.writes_paused(GATEWAY):
        return warning("database", "all writes are paused", "see why in the console, then run `nodgate pause --lift`")
    return ok("database", f"{kind_of(config)} answers, and its schema is current")


async def check_clock(visit: Checkup) -> AsyncIterator[Finding]:
    for name, settings in (("Slack", visit.config.slack), ("WeCom", visit.config.wecom)):
        if settings is None:
            continue
        try:
            async with visit.session.head(settings.api_url) as reply:
                ahead = visit.clock() - parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
        except (*UNREACHABLE, ValueError):
            yield warning("clock", f"{name} did not say the time", "run doctor again once it answers")
            continue
        detail = f"this machine is {abs(ahead):.0f} s {'ahead of' if ahead > 0 else 'behind'} {name}"
        fix = "synchronise the clock with NTP; past 300 s, callbacks are refused as stale"
        if abs(ahead) > _CALLBACKS_REFUSED:
            yield fault("clock", detail, fix)
        else:
            yield warning("clock", detail, fix) if abs(ahead) > _DRIFTING else ok("clock", f"it agrees with {name}'s")


async def check_connectors(visit: Checkup) -> AsyncIterator[Finding]:
    for name, connector in visit.config.connectors.items():
        check, url = f"connectors.{name}", URL(connector.url.get_secret_value())
        if url.scheme == "http" and url.host not in LOOPBACK and (connector.headers or url.user or url.query):
            yield warning(check, "its credentials travel unencrypted", "use an https:// address")
        if connector.type == "http":
            yield ok(check, "its settings are valid; it was not called")
        else:
            yield await _webhook(visit, check, url)


async def _webhook(visit: Checkup, check: str, url: URL) -> Finding:
    """Sends a message with no content, which posts nothing."""
    try:
        async with visit.session.post(url, json={}, allow_redirects=False) as reply:
            is_json = reply.content_type == "application/json"
            body = await reply.json() if is_json else (await reply.text(errors="replace")).strip()
    except (*UNREACHABLE, ValueError) as error:
        return fault(check, f"{url.host} did not answer ({type(error).__name__})", f"check `{check}.url`")
    code = body.get("errcode") if isinstance(body, dict) else body
    if code in (*_WECOM_EMPTY, *_SLACK_EMPTY):
        return ok(check, "the platform knows this webhook")
    if code in (*_WECOM_GONE, *_SLACK_GONE):
        return fault(check, f"the platform refuses this webhook ({code})", f"copy a live webhook into `{check}.url`")
    return warning(check, f"the answer (HTTP {reply.status}) is not a webhook's", f"check `{check}.url`")
