"""A made-up chat platform, `ms-teams`. Run as a program, this is the `nodgate` command with that platform added.

Its service takes cards at `POST /cards`, and answers `GET /users/ID` and `GET /groups/ID`.
"""

import hmac
import json
from contextlib import nullcontext
from typing import Annotated
from urllib.parse import urlencode

from aiohttp import web
from pydantic import AfterValidator

from nodgate_bot.platforms.flood_text import FloodText
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.spec import AddressForm, LoginLink, LoginSettings, PlatformSettings, PlatformSpec
from nodgate_bot.platforms.taps import TapReply
from nodgate_bot.setting_types import Secret, matching
from nodgate_engine.calls import ReportPart
from nodgate_engine.people import Actor, Address
from nodgate_engine.ports import AccountStatus

NAME = "ms-teams"
ID = r"[a-z]+"


class Settings(PlatformSettings):
    token: Secret


class Teams:
    """The running platform, which is also its own channel and directory."""

    def __init__(self, settings, engine, session, words):
        self._settings = settings
        self._engine = engine
        self._session = session
        self._words = words
        self.channel = self
        self.directory = self

    async def show(self, card, place):
        body = {"to": Address.of(place.address).id, "state": card.state, "tokens": card.tokens}
        async with self._session.post(f"{self._settings.api_url}/cards", json=body):
            return True

    async def show_flood(self, card, place):
        text = FloodText(card, self._words)
        if text.is_worth_a_message(place.memo):
            body = {"to": Address.of(place.address).id, "text": text.title, "link": card.link}
            async with self._session.post(f"{self._settings.api_url}/cards", json=body):
                text.note_message(place.memo)
        return True

    async def account_status(self, account):
        user = await self._get(f"users/{Address.of(account).id}")
        return AccountStatus("active" if user.get("active") else "unknown")

    async def members(self, group):
        found = await self._get(f"groups/{Address.of(group).id}")
        return frozenset(str(Address(NAME, "", each)) for each in found.get("members", ()))

    def routes(self, background):
        return [web.post("/ms-teams/taps", self._tap)]

    def listening(self, background):
        return nullcontext()

    async def states(self):
        return {NAME: "ok"}

    async def _tap(self, request):
        if not hmac.compare_digest(request.headers.get("Token", ""), self._settings.token.get_secret_value()):
            raise web.HTTPUnauthorized
        tap = await request.json()
        actor = Actor.from_chat(Address(NAME, "", tap["user"]), "the platform's token")
        result = await self._engine.requests.tap(self._engine.principal(actor), tap["token"])
        return web.json_response({"step": TapReply(result, self._words).step})

    async def _get(self, path):
        async with self._session.get(f"{self._settings.api_url}/{path}") as reply:
            return await reply.json()


class Login:
    """Its code is the user's id."""

    organisation = "acme"

    def __init__(self, settings):
        self._settings = settings

    def links(self, *, in_app):
        return [LoginLink("Continue with Teams", {})]

    def destination(self, attempt):
        return f"{self._settings.api_url}/login?{urlencode({'state': attempt.state})}"

    async def account(self, attempt, code):
        return Address(NAME, "", code)


class Spec(PlatformSpec):
    name = NAME
    label = "Teams"
    settings = Settings
    account_id = Annotated[str, AfterValidator(matching(ID, "write the Teams id"))]
    approvers = (AddressForm("ms-teams:ID", ID), AddressForm("ms-teams-group:ID", ID))
    places = (AddressForm("ms-teams:ID", ID),)
    webhook_type = "ms-teams-webhook"
    webhook_fields = (("signing_secret", Secret),)
    login_settings = LoginSettings

    def connect(self, settings, engine, session, words):
        return Teams(settings, engine, session, words)

    def login(self, settings, login_settings):
        return Login(settings)

    def formats(self):
        from nodgate_bot.connectors.formats import Format

        class Webhook(Format):
            name = "ms-teams-webhook"
            is_chat = True
            empty_message_codes = ("empty",)

            def signed(self, body, connector, now):
                key = connector.signing_secret.get_secret_value().encode()
                return json.dumps({"message": body, "sign": hmac.digest(key, body.encode(), "sha256").hex()})

            def error_code(self, body):
                return body.get("error")

        return (Webhook(),)

    def webhook_recipient(self):
        from nodgate_bot import markdown
        from nodgate_bot.platforms.reports import Recipient

        class Group(Recipient):
            format = "ms-teams-webhook"
            why_no_files = why_no_mentions = "a Teams webhook takes only text"

            def messages(self, document):
                text = markdown.plain(document)
                return [ReportPart(message={"text": text}, text=text)]

        return Group()

    def doctor(self, settings):
        from nodgate_bot.doctor.approvers import check_approvers
        from nodgate_bot.doctor.platforms import PlatformDoctor

        class Doctor(PlatformDoctor):
            mode = "callbacks"
            takes_callbacks = True

            def check(self, checkup):
                directory = Teams(settings, None, checkup.session, None)
                unknown = ("is unknown to Teams", "correct the id")
                return check_approvers(checkup, NAME, directory, notified=(), unknown=unknown)

        return Doctor()

    def starter(self):
        from nodgate_bot.starter.questions import Mode, PlatformStarter, Question

        class Starter(PlatformStarter):
            modes = (Mode("ms-teams", "Teams"),)
            questions = (
                Question("teams_user", "Your Teams id", Spec.account_id),
                Question("teams_url", "The service's address", str),
                Question("teams_token", "The token", Secret, is_secret=True),
            )
            account_question = "teams_user"

            def section(self, mode, answers):
                return f"ms-teams:\n  api_url: {answers['teams_url']}\n  token: ${{TEAMS_TOKEN}}\n"

        return Starter()


if __name__ == "__main__":
    PLATFORMS[NAME] = Spec()  # in place of its line in the registry

    from nodgate_bot.cli import main

    main()
