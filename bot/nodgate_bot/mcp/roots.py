"""A client's roots: the folders to which it confines a server."""

from typing import NamedTuple

from mcp import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp.types import InputRequiredResult, InputResponseRequestParams, ListRootsRequest, ListRootsResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from nodgate_bot.mcp.callers import Context
from nodgate_engine.errors import Unavailable

_ANSWER_WITHIN = 30.0
_KEY = "roots"


class Roots(NamedTuple):
    listed: str
    """As JSON."""
    is_handshake: bool
    """Whether the client speaks a revision in which a server asks for them at any time."""

    @property
    def result(self) -> ListRootsResult:
        return ListRootsResult.model_validate_json(self.listed)

    def __str__(self) -> str:
        return ", ".join(str(root.uri) for root in self.result.roots) or "none"


def has_roots(context: Context) -> bool:
    offered = context.session.client_capabilities
    return offered is not None and offered.roots is not None


async def roots_of(context: Context, params: object) -> Roots | InputRequiredResult | None:
    """Asked afresh each time. In the newer revisions the question is a result, and the client calls again."""
    if not has_roots(context):
        return None
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        return _as_roots(await _ask(context), is_handshake=True)
    responses = params.input_responses if isinstance(params, InputResponseRequestParams) else None
    if isinstance(answer := (responses or {}).get(_KEY), ListRootsResult):
        return _as_roots(answer, is_handshake=False)
    return InputRequiredResult(input_requests={_KEY: ListRootsRequest()})


async def _ask(context: Context) -> ListRootsResult:
    related = ServerMessageMetadata(related_request_id=context.request_id)
    try:
        return await context.session.send_request(ListRootsRequest(), ListRootsResult, _ANSWER_WITHIN, related)
    except (MCPError, ValidationError):
        # Without them the server might reach further than the client allows.
        raise Unavailable("the client offers roots but did not list them; check its settings") from None


def _as_roots(result: ListRootsResult, is_handshake: bool) -> Roots:
    return Roots(ListRootsResult(roots=result.roots).model_dump_json(by_alias=True, exclude_none=True), is_handshake)
