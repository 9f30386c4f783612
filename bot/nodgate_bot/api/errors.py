"""Every failure leaves as `{"statusCode", "error", "message"}`, never as a traceback."""

from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from nodgate_engine.errors import Conflict, Forbidden, Invalid, NodgateError, NotFound, OverLimit, Unavailable

_log = structlog.get_logger()

MAX_BODY_BYTES = 1024 * 1024
_STATUSES = {Invalid: 400, Forbidden: 403, NotFound: 404, Conflict: 409, OverLimit: 429, Unavailable: 503}
_TOO_LARGE = "the body is over the limit of 1 MiB; send less"


def problem(status: int, message: str, headers: Mapping[str, str] | None = None, **more: str) -> web.Response:
    body = {"statusCode": status, "error": HTTPStatus(status).phrase, "message": message, **more}
    return web.json_response(body, status=status, headers=headers)


def status_of(refusal: NodgateError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(refusal, kind)), 400)


@web.middleware
async def as_problems(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        return problem(413, _TOO_LARGE)
    # The server unpacks nothing: it drains a refused body, and a small one can unpack to seconds of work.
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        return problem(400, "a compressed body is not read; send it as it is, within the limit of 1 MiB")
    try:
        return await handler(request)
    except NodgateError as refusal:
        status = status_of(refusal)
        if status == 503:
            _log.error("request.not_served", problem=str(refusal))
        reason = {"reason": refusal.reason} if isinstance(refusal, Conflict) and refusal.reason else {}
        return problem(status, str(refusal), {"Retry-After": "1"} if status in (429, 503) else None, **reason)
    except web.HTTPError as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        message = _TOO_LARGE if error.status == 413 else f"{error.reason}; the routes are listed at /openapi.json"
        return problem(error.status, message, allowed)
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        return problem(400, "the body did not arrive whole; send it again")
    except web.HTTPException:
        raise
    except Exception:  # noqa: BLE001 - logged, and kept from the caller
        _log.exception("request.failed", path=request.path)
        return problem(500, "something went wrong in the gateway; its log has the details")
