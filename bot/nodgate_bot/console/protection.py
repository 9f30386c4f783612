"""Guards against framing, forged forms, injected script and open redirects."""

import hashlib
import hmac
import re
from urllib.parse import parse_qsl

from aiohttp import web
from multidict import MultiDict

from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message

_MOST_FIELDS = 5000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# A workflow's id may hold anything. No segment begins with a dot, and no escape stands for a dot or a slash.
_ESCAPE = r"%(?![01].|2[EF]|5C)[0-9A-F]{2}"
_OUR_PATH = re.compile(rf"(/(?!\.)([\w.~-]|{_ESCAPE})+)*(\?[\w%=&.+-]*)?", re.ASCII)


def harden(response: web.Response, *, https: bool) -> None:
    """Add the headers that forbid framing, script from elsewhere and caching, unless the page has set its own."""
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if https:
        response.headers["Strict-Transport-Security"] = "max-age=15552000"


def csrf_token(cookie: str) -> str:
    """What each form must carry. Only someone who knows this browser's cookie can work it out."""
    return hashlib.sha256(f"csrf {cookie}".encode()).hexdigest()


def is_our_own_form(request: web.Request, given: str, expected: str) -> bool:
    """Whether a POST comes from one of our pages, going by its token and by what the browser says."""
    # The header also stops a sibling subdomain, which could plant a cookie and so know the token.
    same_origin = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    return same_origin and hmac.compare_digest(given.encode(), expected.encode())


async def read_form(request: web.Request) -> MultiDict[str]:
    try:
        fields = parse_qsl((await request.read()).decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise Invalid(message("this is not a form in UTF-8 with at most {most:,} fields", most=_MOST_FIELDS)) from None
    # Browsers send every line break as CRLF, whatever the text held.
    return MultiDict((name, value.replace("\r\n", "\n")) for name, value in fields)


def safe_return_path(given: str) -> str:
    """`given` if it is a path below `/console`, and otherwise the inbox's, so that no link can send someone away."""
    return given if _OUR_PATH.fullmatch(given) else ""
