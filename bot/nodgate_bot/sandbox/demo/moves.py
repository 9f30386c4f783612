"""What a visitor can do. Taps reach the gateway only as the simulators' signed or encrypted callbacks."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from nodgate_engine.errors import Invalid, Unavailable

from ..wire import Json, Reply
from .company import PEOPLE, Person
from .scenarios import SCENARIOS
from .screens import slack_messages
from .stage import Stage

T = TypeVar("T")


def pick(kind: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise Invalid(f"there is no such {kind}; reload the page")
    return choices[name]


class Move(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    person: str

    @property
    def actor(self) -> Person:
        return pick("person", PEOPLE, self.person)

    @abstractmethod
    async def play(self, stage: Stage) -> None: ...


class Start(Move):
    scenario: str
    inputs: Json
    switches: tuple[str, ...] = ()

    async def play(self, stage: Stage) -> None:
        scenario = pick("scenario", SCENARIOS, self.scenario)
        await stage.start(scenario, self.inputs, [pick("switch", scenario.switches, each) for each in self.switches])


class SlackTap(Move):
    message: str
    action: str

    async def play(self, stage: Stage) -> None:
        messages = {message.ts: message for message in slack_messages(stage.platforms, self.actor)}
        card = pick("message", messages, self.message)
        # The page may be a moment behind, as a real screen may, and the gateway has an answer for that.
        _confirm(await stage.platforms.slack.tap(self.actor.slack, card, self.action, stale=True))


class SlackSubmit(Move):
    values: dict[str, str | list[str]]

    async def play(self, stage: Stage) -> None:
        _confirm(await stage.platforms.slack.submit(self.actor.slack, self.values))


class SlackClose(Move):
    async def play(self, stage: Stage) -> None:
        stage.platforms.slack.close_modals(self.actor.slack)


class WeComTap(Move):
    message: str
    button: int
    option: str | None = None

    async def play(self, stage: Stage) -> None:
        wecom, userid = stage.platforms.wecom, self.actor.wecom
        card = pick("card", {each.msgid: each for each in wecom.cards(userid)}, self.message)
        _confirm(await wecom.tap(userid, card, self.button, selected=self.option, stale=True))


MOVES: dict[str, type[Move]] = {
    "start": Start,
    "slack-tap": SlackTap,
    "slack-submit": SlackSubmit,
    "slack-close": SlackClose,
    "wecom-tap": WeComTap,
}


def _confirm(reply: Reply) -> None:
    if not reply.ok:
        raise Unavailable("the gateway did not acknowledge the tap in time; try again")
