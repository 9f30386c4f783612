"""The route by which an outside system answers a request. It takes a signature, and no key."""

from typing import Annotated, Any
from urllib.parse import quote

from aiohttp import web
from pydantic import ConfigDict, Field, StrictBool
from yarl import URL

from nodgate_bot.api.errors import problem
from nodgate_bot.api.keys import Keys
from nodgate_bot.api.routing import Shape, arguments, subject_of
from nodgate_bot.api.signatures import BadSignature
from nodgate_bot.chat.card_text import answer_to
from nodgate_bot.chat.wording import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals.outside import Signed, actor_for
from nodgate_engine.approvals.requests import Assertion
from nodgate_engine.cards import RequestState
from nodgate_engine.engine import Engine

PATH = "/api/requests/{id}/answer"

_WORDS = Words("en", None)
_STATUSES = {"invalid-answer": 400, "closed": 409, "changed": 409, "already-voted": 409, "directory-down": 503}
_REFUSALS = {
    "replayed": (401, "this nonce has been used; sign each call with a new one"),
    "untrusted-system": (403, "this request's policy does not list this system; add it to the policy's `systems`"),
    "unknown-actor": (403, "nobody has this id in this system; add it to someone's `systems` under `people`"),
    "switched-off": (403, "external resume is off, or the policy wants a recent sign-in; decide in the console"),
    "wrong-fingerprint": (409, "that is not this request's fingerprint; send the one in its `request.opened`"),
    "not-an-approval": (409, "this request is a form with nothing to approve; answer it in the console or in chat"),
}

_Id = Annotated[str, Field(min_length=1, max_length=200)]


class SignedAnswer(Shape):
    model_config = ConfigDict(extra="forbid")

    fingerprint: _Id
    actor: _Id
    approved: StrictBool
    external_id: _Id
    note: str = Field("", max_length=2000)
    fields: dict[str, Any] = {}


class AnswerTaken(Shape):
    request_id: str
    status: RequestState
    repeated: bool


def bind(engine: Engine, keys: Keys) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        request_id = subject_of(request)
        query = request.rel_url.raw_query_string
        url = str(URL(engine.setup.public_url)).rstrip("/") + PATH.format(id=quote(request_id, safe=""))
        body = await request.read()
        try:
            signature = keys.systems.verify(request, f"{url}?{query}" if query else url, body)
        except BadSignature as bad:
            await engine.sign_in.note_stranger(GATEWAY, "systems", bad.reason)
            return problem(401, str(bad), reason=bad.reason)
        said = await arguments(request, SignedAnswer)
        assertion = Assertion(system=signature.system, account=said.actor, external_id=said.external_id)
        ruling = await engine.requests.answer_signed(
            engine.principal(actor_for(engine.setup.rules, assertion, signature.algorithm)),
            request_id,
            Signed(signature.nonce, said.fingerprint),
            said.fields | {"approved": said.approved},
            said.note,
        )
        if ruling.accepted and ruling.card:
            taken = AnswerTaken(request_id=request_id, status=ruling.card.state, repeated=ruling.repeated)
            return web.json_response(text=taken.model_dump_json())
        status, message = _REFUSALS.get(ruling.code) or (_STATUSES.get(ruling.code, 403), answer_to(ruling, _WORDS))
        return problem(status, message, reason=ruling.code)

    return web.post(PATH, handle)
