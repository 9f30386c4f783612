"""Opens connections to PostgreSQL, directly or through a pooler in session mode.

What stands in the way is raised as a ConnectionError that names the fix.
"""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import asyncpg

from nodgate_engine.postgres_url import PostgresUrl
from nodgate_engine.store.postgres_tls import tls_context

if TYPE_CHECKING:
    Session = asyncpg.Connection[Any]

_CONNECT_TIMEOUT = 10
_SET = "SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS settings(name, value)"
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
_SHARED_SESSIONS = (
    "the pooler is in transaction or statement mode, where the locks that keep replicas apart do not hold; "
    "set `pool_mode = session`, or use your provider's direct or session address"
)


class Connections:
    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._timeout = int(url.parameters.get("connect_timeout", 0)) or _CONNECT_TIMEOUT
        self._has_checked_pooler = False

    async def open(self, settings: Mapping[str, str]) -> "Session":
        """A new session. Its settings are made after connecting, as a pooler refuses them in the first message."""
        session = None
        try:
            async with asyncio.timeout(self._timeout):
                session = await self._connect()
                try:
                    await self._prepare(session, settings)
                except BaseException:
                    session.terminate()
                    raise
        except TimeoutError:
            fix = "let the pooler give each replica 16 connections" if session else "check the host and the firewall"
            raise ConnectionError(f"no answer within {self._timeout} s (`connect_timeout`); {fix}") from None
        return session

    async def _prepare(self, session: "Session", settings: Mapping[str, str]) -> None:
        _set_tcp_options(session, self._url.parameters)
        # First, so that no setting of ours is left on a session that other programs share.
        if not self._has_checked_pooler:
            await self._refuse_shared_sessions(session)
            self._has_checked_pooler = True
        for name, value in self._url.settings.items():
            try:
                await session.execute(_SET, [name], [value])
            except (asyncpg.DataError, asyncpg.SyntaxOrAccessError, asyncpg.CantChangeRuntimeParamError):
                raise ConnectionError(f"the server refuses the URL's setting `{name}`; correct or remove it") from None
        await session.execute(_SET, list(settings), list(settings.values()))

    async def _refuse_shared_sessions(self, first: "Session") -> None:
        """A pooler does not tell its mode, so see whether two connections each keep a server process of their own."""
        own = await _server_process(first)
        if own == first.get_server_pid():  # a pooler makes up the number that it greets us with
            return
        second = await self._connect()
        try:
            other = await _server_process(second)
            # Twice in a row, for a pooler that takes its servers in turn. Thrice over, as other clients stir them.
            for session, expected in [(first, own), (first, own), (second, other), (second, other)] * 3:
                if own == other or await _server_process(session) != expected:
                    raise ConnectionError(_SHARED_SESSIONS)
        finally:
            second.terminate()

    async def _connect(self) -> "Session":
        if self._url.sslmode == "disable":
            return await self._connect_with(tls=False)
        context = await asyncio.to_thread(tls_context, self._url)
        try:
            return await self._connect_with(tls=context)
        except ssl.SSLCertVerificationError as error:
            raise ConnectionError(
                f"the server's certificate is not trusted ({error.verify_message}); use the host name that it bears, "
                "and set `sslrootcert` to its authority's file (`system` reads SSL_CERT_FILE)"
            ) from None
        except (OSError, asyncpg.InvalidAuthorizationSpecificationError) as error:
            is_optional = self._url.sslmode == "prefer"
            if not is_optional and "rejected SSL upgrade" in str(error):
                raise ConnectionError("the server offers no TLS; turn it on there, or lower `sslmode`") from None
            if not is_optional or isinstance(error, asyncpg.InvalidPasswordError):
                raise
        return await self._connect_with(tls=False)

    async def _connect_with(self, *, tls: ssl.SSLContext | Literal[False]) -> "Session":
        try:
            return await asyncpg.connect(
                self._url.for_driver,
                port=self._url.ports,
                ssl=tls,
                direct_tls=self._url.parameters.get("sslnegotiation") == "direct",
                server_settings=self._url.at_start,
                timeout=self._timeout,
                statement_cache_size=512,
            )
        except OSError:
            raise
        except (ValueError, IndexError, OverflowError):  # their words can quote any part of the URL
            raise ConnectionError(
                "the hosts or ports cannot be read; correct them in the URL, or in the variables that start with PG"
            ) from None


async def _server_process(session: "Session") -> int:
    # A statement with a name would stay behind on a shared session.
    statement = await session.prepare("SELECT pg_backend_pid()", name="")
    try:
        return int(await statement.fetchval())
    except asyncpg.InvalidSQLStatementNameError:
        raise ConnectionError(_SHARED_SESSIONS) from None


def _set_tcp_options(session: "Session", parameters: Mapping[str, str]) -> None:
    # The driver has no public way to its socket.
    link = session._transport.get_extra_info("socket")  # type: ignore[attr-defined]
    if link is None or link.family not in (socket.AF_INET, socket.AF_INET6):
        return
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, int(parameters.get("keepalives", 1)))
    for name, option in _TCP_OPTIONS.items():
        if value := int(parameters.get(name, 0)):  # 0 keeps the system's own
            try:
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            except (AttributeError, OSError):
                raise ConnectionError(f"this system refuses `{name}`; lower or remove it") from None
