"""Where a call goes. A step can add to its connector's address, and never lead away from it."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, unquote

from yarl import URL

from nodgate_bot.connectors.escaping import Join, join_path, join_query_value, join_url, joining
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import render_with
from nodgate_engine.values import dump_json

SLOT = "⟦"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else dump_json(value)


def step_path(base: URL | None, params: Mapping[str, Any], context: Mapping[str, Any]) -> str:
    """What follows the connector's address or, without a connector, the whole URL."""
    start = _url_part(params.get("url"), context, join_url)
    if base and start and not start.startswith(SLOT):
        root = _root(base)
        if not (start + "/").startswith((root + "/", root + "?")):
            raise StepError("ConnectorError", "`url` leads away from the connector's address; use `path` instead")
        start = start.removeprefix(root)
    start, _, own_query = start.partition("?")
    if path := _url_part(params.get("path"), context, join_path):
        start = f"{start.rstrip('/')}/{path.lstrip('/')}"
    start, _, path_query = start.partition("?")
    if any(unquote(segment) in (".", "..") for segment in start.split("/")):
        raise StepError("ValidationError", "a part of the path is `.` or `..`, which would lead somewhere else")
    added = [
        f"{quote(name, safe='$')}={_url_part(template, context, join_query_value)}"
        for name, template in (params.get("query") or {}).items()
    ]
    query = "&".join(filter(None, [own_query, path_query, *added]))
    return f"{start}?{query}" if query else start


def _url_part(template: Any, context: Mapping[str, Any], join: Join) -> str:
    rendered = "" if template is None else render_with(template, context, join)
    # A list or a map from `${{ }}` is one value, keys and all.
    return (
        rendered if isinstance(rendered, str) else quote(as_text(render_with(template, context, joining(str))), safe="")
    )


def full_url(base: URL | None, path: str) -> URL:
    if base is None:
        return URL(path, encoded=True)
    path, _, query = path.partition("?")
    query = "&".join(filter(None, [base.raw_query_string, query]))
    address = str(base.with_query(None).with_fragment(None))
    return URL((address.rstrip("/") + path if path else address) + (f"?{query}" if query else ""), encoded=True)


def shown(name: str | None, base: URL | None, path: str) -> str:
    """For cards and the audit log. A connector's own path and query may be its credential, so they are left out."""
    if base is None:
        return path
    hidden = "/…" if base.raw_path.strip("/") or base.raw_query_string else ""
    return f"{base.origin()}{hidden}{path} ({name})"


def is_allowed(url: str, allowed_hosts: Sequence[str]) -> bool:
    try:
        parsed = URL(url, encoded=True)
        names = (f"{parsed.raw_host}".lower(), f"{parsed.raw_host}:{parsed.port}".lower())
    except ValueError:
        return False
    if parsed.scheme not in ("http", "https") or not parsed.raw_host or "@" in parsed.raw_authority:
        return False
    return any(fnmatchcase(name, pattern.lower()) for name in names for pattern in allowed_hosts)


def _root(base: URL) -> str:
    return str(base.with_query(None).with_fragment(None).with_user(None)).rstrip("/")
