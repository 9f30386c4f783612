"""`/slack/events`: verifies the raw request before anything parses it."""

from aiohttp import web
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.signature import Clock as SlackClock
from slack_sdk.signature import SignatureVerifier
from yarl import URL

from nodgate_bot.slack.dispatching import MALFORMED, Dispatcher
from nodgate_engine.ports import Clock


class _InjectedClock(SlackClock):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def now(self) -> float:
        return self._clock()


class SlackEndpoint:
    def __init__(self, dispatcher: Dispatcher, secret: str, clock: Clock) -> None:
        self._dispatcher = dispatcher
        self._verifier = SignatureVerifier(secret, _InjectedClock(clock))

    async def handle(self, request: web.Request) -> web.Response:
        return await to_aiohttp_response(await self._answer(request))

    async def _answer(self, request: web.Request) -> BoltResponse:
        raw, refuse = await request.read(), self._dispatcher.refuse
        if b"ssl_check=1" in raw.split(b"&"):  # Slack is not known to sign this, and it asks for nothing
            return BoltResponse(status=200)
        signature = [request.headers.get(name) for name in ("X-Slack-Request-Timestamp", "X-Slack-Signature")]
        try:
            if not self._verifier.is_valid(raw, *signature):
                return await refuse(401, "bad or stale signature; check `slack.signing_secret` and the clock")
            bolt_request = AsyncBoltRequest(body=_payload(raw.decode()), headers=dict(request.headers))
            if bolt_request.body.get("type") == "url_verification":
                return BoltResponse(status=200, body={"challenge": str(bolt_request.body["challenge"])})
            return await self._dispatcher.dispatch(bolt_request)
        except MALFORMED:
            return await refuse(400, "malformed payload")


def _payload(body: str) -> str:
    """A tap carries its whole card as a form field, which yarl decodes many times faster than Bolt would."""
    return URL.build(query_string=body, encoded=True).query["payload"] if body.startswith("payload=%7B") else body
