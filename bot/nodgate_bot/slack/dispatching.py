"""Where a payload goes, whether it came over HTTP or Socket Mode: checks whose it is, then hands it to Bolt."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.request.async_request import AsyncBoltRequest

from nodgate_bot.config.slack import SlackSettings
from nodgate_bot.slack.listeners import Listeners
from nodgate_bot.slack.web_api import Installation, WebApi
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable

_log = structlog.get_logger()

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


class Dispatcher:
    def __init__(self, settings: SlackSettings, engine: Engine, api: WebApi, listeners: Listeners) -> None:
        self._settings = settings
        self._engine = engine
        self._api = api
        logger = logging.getLogger("nodgate.bolt")
        logger.setLevel(logging.ERROR)
        with _without_oauth_variables():
            self._app = AsyncApp(
                name="nodgate",  # or Bolt inspects the stack for one, which walks every loaded module
                client=api.client,
                logger=logger,
                authorize=lambda: self._authorize(),  # Bolt would pass a bound method a second `self`
                process_before_response=True,  # commit first, answer Slack second
                request_verification_enabled=False,  # done by the endpoint, as Bolt would parse the body first
                ignoring_self_events_enabled=False,
            )
        self._app.error(_on_error)
        listeners.register(self._app)

    async def dispatch(self, request: AsyncBoltRequest) -> BoltResponse:
        """200 means that whatever it decided is committed. Raises Unavailable, or one of MALFORMED."""
        try:
            if not self._is_ours(request.body, await self._api.installation()):
                return await self.refuse(403, "from another workspace or app")
            return await self._app.async_dispatch(request)
        except (TryLater, Undeliverable) as error:
            raise Unavailable(str(error)) from None

    async def refuse(self, status: int, reason: str) -> BoltResponse:
        if await self._engine.sign_in.note_stranger(GATEWAY, "slack", reason):
            _log.warning("slack.callback_refused", reason=reason)
        return BoltResponse(status=status, body="refused")

    def _is_ours(self, body: dict[str, Any], home: Installation) -> bool:
        if self._settings.app_id and body.get("api_app_id") != self._settings.app_id:
            return False
        if home.enterprise_id and home.enterprise_id in (
            (body.get("enterprise") or {}).get("id"),
            body.get("enterprise_id"),
        ):
            return True
        # In a form that an outsider submits, `team` is theirs.
        installed = (
            (body.get("view") or {}).get("app_installed_team_id") if body.get("type") == "view_submission" else None
        )
        return home.team_id == (installed or (body.get("team") or {}).get("id") or body.get("team_id"))

    async def _authorize(self) -> AuthorizeResult:
        home = await self._api.installation()
        return AuthorizeResult(
            enterprise_id=home.enterprise_id,
            team_id=home.team_id,
            bot_id=home.bot_id,
            bot_user_id=home.bot_user_id,
            bot_token=self._api.client.token,
        )


async def _on_error(error: Exception) -> BoltResponse:
    """Anything but 200 makes Slack tell the person that it did not work."""
    if isinstance(error, Unavailable):
        _log.error("slack.not_recorded", problem=str(error))
        return BoltResponse(status=503, body="try again")
    _log.warning("slack.payload_not_understood", exc_info=error)
    return BoltResponse(status=400 if isinstance(error, MALFORMED) else 500, body="refused")


@contextmanager
def _without_oauth_variables() -> Iterator[None]:
    # Bolt turns itself into an OAuth app when it sees this, which another program may have set.
    hidden = os.environ.pop("SLACK_CLIENT_ID", None)
    try:
        yield
    finally:
        if hidden is not None:
            os.environ["SLACK_CLIENT_ID"] = hidden
