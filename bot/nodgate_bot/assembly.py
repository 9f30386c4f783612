"""Builds an engine from a configuration, with the platforms' channels and directories plugged in."""

import os
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path

import aiohttp
from pydantic import SecretStr

from nodgate_bot.api.callers import Keys
from nodgate_bot.config import Config, leftovers
from nodgate_bot.config.leftovers import Leftover
from nodgate_bot.config.loading import (
    SHORTEST_KEY,
    ensure_signing_secrets,
    key_file,
    read_signing_secrets,
    sqlite_file,
    surroundings,
)
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.connectors import ConnectorRegistry
from nodgate_bot.connectors.announcements import WebhookChannel
from nodgate_bot.outbound import new_session
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.spec import Platform
from nodgate_bot.webhooks import receivers
from nodgate_bot.words import ENGLISH, Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.files import MEGABYTE
from nodgate_engine.keys import derive_keys
from nodgate_engine.names import KnownNames
from nodgate_engine.ports import Channel, Clock, Directory
from nodgate_engine.records import EngineConfig, Marker, UploadLimits
from nodgate_engine.services.database import open_database
from nodgate_engine.values import sha256
from nodgate_engine.workflow.catalog import Workflow, load_folder
from nodgate_engine.workflow.document import Fault


@dataclass
class Assembly:
    """An engine and everything around it that one process has built from the configuration."""

    config: Config
    """The one in force. Read it afresh for each request, as a reload replaces it."""
    engine: Engine
    session: aiohttp.ClientSession
    keys: Keys
    channels: dict[str, Channel]
    platforms: dict[str, Platform] = field(default_factory=dict)
    """The configured chat platforms, by name."""
    config_faults: tuple[Fault, ...] = ()
    """Why the file's present text is not in force."""
    reload_failed: bool = False
    """The last try at a reload ended in an error of the gateway's own, or of its database."""
    awaiting_restart: tuple[str, ...] = ()
    """Sections that differ in the file, and keep their old values."""
    leftovers: tuple[Leftover, ...] = ()
    """Entries that name something removed, and are disabled in `config`."""
    with_leftovers: Config | None = None
    """`config` before they were disabled."""
    removed_accounts: frozenset[str] = frozenset()
    sections: dict[str, str] = field(default_factory=dict)
    """The digests of the rules in force."""
    behind: tuple[str, ...] = ()
    """Sections in which another replica has newer rules."""
    name: str = ""
    """The host and the configured port, by which admins and this process's successor know it."""

    def adopt(self, config: Config, workflows: Mapping[str, Workflow]) -> None:
        """Put these in force at one stroke. The workflows' text must be in the store before any run can start."""
        engine = self.engine
        self.with_leftovers = config
        config, disabled = leftovers.disable(config)
        self.leftovers = disabled + leftovers.ignored_approvers(config, self.removed_accounts)
        connectors = ConnectorRegistry(config, self.session, engine.clock, self.platforms)
        redactor = Redactor(config)
        engine.adopt(
            replace(
                engine.config,
                rules=replace(
                    config.rules,
                    redact=redactor.within,
                    removed_accounts=self.removed_accounts,
                    known_names=engine.config.rules.known_names,
                ),
                holds_secret=redactor.finds_in_bytes,
                workflows=workflows,
                connectors=connectors,
                public_url=config.public_url,
                receivers=receivers(config, self.session, engine.clock),
            )
        )
        self.channels["connector"] = WebhookChannel(connectors, Words("en", config.timezone))
        self.keys.adopt(config)
        self.config = config


@asynccontextmanager
async def assembled(
    config: Config,
    clock: Clock | None = None,
    *,
    create: bool = True,
    serve: bool = True,
    any_key: bool = False,
    upgrade: bool = False,
    sandbox_session: Callable[[], aiohttp.ClientSession] | None = None,
) -> AsyncIterator[Assembly]:
    """Open the database, and build the engine. No job runs and nothing is served until the caller says so.

    A command that only visits the database leaves out `create`, or else `serve`. `any_key` is for replacing a key.
    Only a gateway upgrades an earlier release's database, or a command that is told to `upgrade`.
    """
    config, _ = leftovers.disable(config)
    marker = marker_of(config)
    url = config.database.get_secret_value()
    may_upgrade = upgrade or (create and serve)
    async with (
        (sandbox_session or new_session)() as session,
        open_database(url, clock, marker, create=create, if_older="upgrade" if may_upgrade else "refuse") as opened,
    ):
        clock = opened.clock
        if not any_key:
            await opened.require_own_keys(GATEWAY, read_signing_secrets(config), key_file(config))
        platforms: dict[str, Platform] = {}
        connectors = ConnectorRegistry(config, session, clock, platforms)
        workflows = load_folder(config.workflows, surroundings(config))
        keys = derive_keys(ensure_signing_secrets(config))
        event_receivers = receivers(config, session, clock)
        limits = config.limits
        upload_limits = UploadLimits(limits.unused_upload_mb_per_key * MEGABYTE, limits.unused_uploads_expire)
        redactor = Redactor(config)
        known_names = KnownNames({name: _label_of(name, config) for name in PLATFORMS})
        engine_config = EngineConfig(
            replace(config.rules, redact=redactor.within, known_names=known_names),
            workflows,
            connectors,
            keys,
            config.public_url,
            event_receivers,
            config.retention,
            upload_limits=upload_limits,
            holds_secret=redactor.finds_in_bytes,
            timezone=config.timezone or UTC,
            fires_schedules=not sandbox_session,
        )
        channels: dict[str, Channel] = {}
        directories: dict[str, Directory] = {}
        engine = Engine(
            opened,
            engine_config,
            channels,
            directories,
            directory_max_age=config.directory.max_age,
            open_runs_per_caller=limits.open_requests_per_key,
        )
        parts = Assembly(config, engine, session, Keys(config, clock), channels, platforms)
        channels["connector"] = WebhookChannel(connectors, Words("en", config.timezone))
        for name, settings in config.platforms.items():
            platform = PLATFORMS[name].connect(settings, engine, session, Words(settings.language, config.timezone))
            parts.platforms[name] = platform
            channels[name] = platform.channel
            directories[name] = platform.directory
        if create and serve:
            await opened.take_into_use(GATEWAY, read_signing_secrets(config), SHORTEST_KEY)
            await engine.replica.watch_for_restores(GATEWAY, marker)
        await engine.names.catch_up(GATEWAY)
        yield parts


def housed_in(config: Config, folder: Path) -> Config:
    """With a new database and signing key, and with all that a gateway writes kept in this folder."""
    return leftovers.copy_with(
        config,
        folder=folder,
        marker_folder=None,
        database=SecretStr(f"sqlite:///{folder / 'nodgate.db'}"),
        signing_keys=(SecretStr(secrets.token_hex(32)),),
    )


def marker_of(config: Config) -> Marker:
    """The file by which a gateway notices that its database is an older copy."""
    if file := sqlite_file(config):
        if config.marker_folder:
            return Marker(config.marker_folder, _digest(str(file)))
        # Beside the database, it goes by the name alone, so that the folder can be moved.
        return Marker(file.parent, _digest(file.name))
    state_folder = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]  # systemd sets it
    # Without the credentials, which may change while the database stays the same.
    address = re.sub(r"^.*@|password=[^&]*", "", config.database.get_secret_value())
    return Marker(config.marker_folder or Path(state_folder or config.folder), _digest(address))


def _digest(name: str) -> str:
    return sha256(name)[:16]


def _label_of(platform: str, config: Config) -> str:
    """It follows the name of each unlisted member, so it is in the language of that platform's cards."""
    settings = config.platforms.get(platform)
    return str(Words(settings.language if settings else ENGLISH, None).translate(PLATFORMS[platform].label))
