"""Sends one request once, and says honestly what is known of it."""

from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from nodgate_bot.config.redaction import Redactor
from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.expressions.masks import MASK, REDACTED
from nodgate_engine.values import dump_json, parse_json

MAX_RESPONSE_BYTES = 10 * 1024 * 1024
_LONGEST_CONNECT = 10.0
_NOT_APPLIED = (408, 429, 503)
_REDIRECT_AFTER_WORK = (302, 303)


async def exchange(
    session: aiohttp.ClientSession,
    method: str,
    url: URL,
    headers: Mapping[str, str],
    body: bytes | None,
    *,
    timeout: float,
    is_write: bool,
    redact: Redactor,
    now: float,
) -> Reply:
    # Connecting gives up first, so that a request which never left is known not to have been applied.
    limits = aiohttp.ClientTimeout(total=timeout, connect=min(_LONGEST_CONNECT, timeout * 0.8), ceil_threshold=1e9)
    try:
        async with session.request(
            method, url, headers=headers, data=body, timeout=limits, allow_redirects=False
        ) as response:
            content = await _read(response)
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        reason = getattr(error, "strerror", None) if not isinstance(error, aiohttp.ClientSSLError) else "TLS failed"
        return Reply(verdict="not-applied", problem=f"could not connect to {url.host}: {reason or 'timed out'}")
    except aiohttp.ClientHttpProxyError as error:
        return Reply(verdict="not-applied", problem=f"the proxy would not connect to {url.host}: [{error.status}]")
    except aiohttp.InvalidURL:
        return Reply(verdict="refused", problem=f"`{url.host}` is not a usable host; correct the address")
    except TimeoutError:
        return Reply(verdict="unknown", problem=f"{url.host} did not answer in {timeout:g} s", timed_out=True)
    except (aiohttp.ClientError, OSError, ValueError):
        return Reply(verdict="unknown", problem=f"the connection to {url.host} broke before a whole answer came")

    verdict = _verdict(response.status, is_write=is_write)
    problem = "" if verdict in ("succeeded", "accepted") else f"[{response.status}] {_clean(response.reason or '')}"
    if 300 <= response.status < 400:
        problem += "; redirects are not followed, so use the final address"
    try:
        data = _data(content, response)
    except ValueError as unreadable:
        data = None
        if not is_write:  # a write has happened or not, whatever becomes of its answer
            verdict, problem = "refused", str(unreadable)
    answer = {
        "status": response.status,
        "statusText": _clean(response.reason or ""),
        "headers": {
            _clean(name): _clean(value) for name, value in response.headers.items() if name.lower() != "set-cookie"
        },
        "data": data,
    }
    retry_after = _retry_after(response.headers.get("Retry-After", ""), now)
    return Reply(
        verdict=verdict, response=_redacted(answer, redact), problem=redact.within(problem), retry_after=retry_after
    )


def _redacted(answer: dict[str, Any], redact: Redactor) -> dict[str, Any]:
    """One that has the mask's text says whether that is ours, as the other system's own must stay usable."""
    clean = redact.within(answer)
    said = {REDACTED: clean != answer} if MASK in dump_json(clean) else {}
    return {**clean, "headers": {name.lower(): value for name, value in clean["headers"].items()}, **said}


def _verdict(status: int, *, is_write: bool) -> Verdict:
    if 200 <= status < 300:
        return "accepted" if status == 202 else "succeeded"
    if status in _NOT_APPLIED:
        return "not-applied"
    return "unknown" if status >= 500 or (is_write and status in _REDIRECT_AFTER_WORK) else "refused"


async def _read(response: aiohttp.ClientResponse) -> bytearray:
    """Stops once past the limit."""
    content = bytearray()
    while len(content) <= MAX_RESPONSE_BYTES and (chunk := await response.content.readany()):
        content += chunk
    return content


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()  # aiohttp keeps stray bytes as surrogates, which JSON cannot hold


def _data(content: bytearray, response: aiohttp.ClientResponse) -> Any:
    if len(content) > MAX_RESPONSE_BYTES:
        raise ValueError("the answer is over the limit of 10 MiB")
    try:
        text = _clean(content.decode(response.charset or "utf-8", errors="replace")).removeprefix("\ufeff")
    except LookupError:
        raise ValueError("the answer names an unknown character set") from None
    if "json" in response.content_type or text.lstrip()[:1] in ("{", "["):
        with suppress(ValueError):
            return parse_json(text)
    return text


def _retry_after(header: str, now: float) -> float | None:
    try:
        return float(int(header)) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - now
    except (ValueError, OverflowError):
        return None
