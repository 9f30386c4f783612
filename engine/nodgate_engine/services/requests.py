"""What approvers do: see a request, and answer or edit it."""

from typing import Any

from nodgate_engine import proofs
from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import deliveries, inbox, posted_cards, queries, requests, tokens
from nodgate_engine.approvals.decide import Signed, VoteAttempt, VoteResult
from nodgate_engine.approvals.posted_cards import PostedCard
from nodgate_engine.approvals.queries import RequestView
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Card
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.runs import records
from nodgate_engine.runs.commands import RequestRef
from nodgate_engine.runs.visibility import as_resource, require_readable, visible_request
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx


class Requests(Service):
    """`authorize` says who may try to answer. Whose vote counts is for the request's policy to say."""

    async def tap(
        self,
        principal: Principal,
        token: object,
        answer: dict[str, Any] | None = None,
        *,
        wants_decided_card: bool = True,
    ) -> VoteResult:
        """Take a tap or a form from chat. When this returns, whatever it decided is durable."""
        authorize(principal, "request.decide")
        attempt = VoteAttempt(principal.actor, tokens.parse(token), answer, wants_decided_card=wants_decided_card)
        deciding = self._core.command(lambda commands: commands.tap(attempt))
        return await self._core.guard.result_for_chat(deciding, token)

    async def answer(self, principal: Principal, ref: RequestRef, answer: dict[str, Any]) -> VoteResult:
        """Take an answer from the console or the API."""
        authorize(principal, "request.decide")
        return await self._core.command(lambda commands: commands.answer(ref, principal.actor, answer))

    async def answer_signed(
        self, principal: Principal, request_id: str, signed: Signed, answer: dict[str, Any], note: str
    ) -> VoteResult:
        """Take an answer that an outside system has signed."""
        authorize(principal, "request.decide")
        actor = principal.actor
        return await self._core.command(
            lambda commands: commands.answer_signed(request_id, actor, signed, answer, note)
        )

    async def edit(self, principal: Principal, ref: RequestRef, inputs: dict[str, Any]) -> VoteResult:
        """Change a request's editable inputs from the console. A new request takes its place."""
        authorize(principal, "request.decide")
        return await self._core.command(lambda commands: commands.edit_signed_in(ref, principal.actor, inputs))

    async def edit_from_card(self, principal: Principal, token: object, inputs: dict[str, Any]) -> VoteResult:
        """As `edit`, from a form in chat."""
        authorize(principal, "request.decide")
        attempt = VoteAttempt(principal.actor, tokens.parse(token))
        editing = self._core.command(lambda commands: commands.edit(attempt, inputs))
        return await self._core.guard.result_for_chat(editing, token)

    async def request_changes(self, principal: Principal, ref: RequestRef, note: str) -> VoteResult:
        """Send a revisable request back to its caller with a note. Nobody can approve it afterwards."""
        authorize(principal, "request.decide")
        return await self._core.command(lambda commands: commands.request_changes_signed_in(ref, principal.actor, note))

    async def request_changes_from_card(self, principal: Principal, token: object, note: str) -> VoteResult:
        """As `request_changes`, from a form in chat, with the card's `respond` token."""
        authorize(principal, "request.decide")
        attempt = VoteAttempt(principal.actor, tokens.parse(token))
        requesting = self._core.command(lambda commands: commands.request_changes(attempt, note))
        return await self._core.guard.result_for_chat(requesting, token)

    async def card_for(self, principal: Principal, token: object) -> Card | None:
        """The card that a token names, for reading a form by. The token is not checked, so show nobody this card."""
        authorize(principal, "request.decide")
        parsed = tokens.parse(token)
        if parsed is None:
            return None

        def draw(tx: Tx) -> Card:
            return deliveries.draw(self._core.rules, (), requests.load(tx, parsed.request_id), None, tx.now)

        try:
            return await self._store.read(draw)
        except NotFound:
            return None

    async def posted_card(self, principal: Principal, delivery_id: str) -> PostedCard | None:
        """A card in chat, open or settled, for someone who has it before them. Its delivery's id cannot be guessed."""
        authorize(principal, "request.decide")
        rules = self._core.rules
        return await self._store.read(lambda tx: posted_cards.find(tx, rules, principal.actor, delivery_id))

    async def redraw_card(self, principal: Principal, delivery_id: str) -> None:
        """Have a card that they have before them drawn again, as when its buttons have grown too old."""
        authorize(principal, "request.decide")
        rules = self._core.rules
        await self._store.write(lambda tx: posted_cards.redraw(tx, rules, principal.actor, delivery_id))

    async def view(self, principal: Principal, request_id: str) -> RequestView:
        """One request as they see it. One in which they have no part is NotFound, as if it did not exist."""
        authorize(principal, "request.decide")
        config = self._core.config

        def read(tx: Tx, lookups: Lookups) -> RequestView:
            request = visible_request(tx, config, lookups, principal, request_id)
            return queries.view_of(tx, config.rules, lookups, principal.actor, request)

        return await self._core.directory.read(read)

    async def send_card(self, principal: Principal, request_id: str) -> bool:
        """Send them the card of a request again. False if that request is not waiting for them."""
        authorize(principal, "request.decide")

        def attempt(tx: Tx, lookups: Lookups) -> bool:
            try:
                run = records.lock_by_request(tx, request_id)  # or a decision could miss the new delivery
                authorize(principal, "request.decide", as_resource(run))
            except NotFound:
                return False
            return inbox.send_card(tx, self._core.rules, lookups, principal.actor, requests.load(tx, request_id))

        return await self._core.directory.write(attempt)

    async def proof(self, principal: Principal, request_id: str) -> str:
        """A signed statement of who approved this request."""
        authorize(principal, "run.read")
        config = self._core.config

        def read(tx: Tx, lookups: Lookups) -> Request:
            request = requests.load(tx, request_id)
            run = records.load(tx, request.run_id)
            require_readable(tx, config, lookups, principal, run, f"request {request_id}")
            if request.state != "approved":
                raise Conflict(f"this request is {request.state}, so there is no approval to prove")
            if not requests.can_be_proved(tx, request):
                raise Conflict("this request was altered in the database, or sealed with a signing key that is gone")
            return request

        return proofs.for_approval(config.signer, config.public_url, await self._core.directory.read(read))
