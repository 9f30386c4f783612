"""One action in plain words: where it goes, with what, and what follows from it. The technical rest is in `details`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nodgate_bot import markdown
from nodgate_bot.markdown import Document, Paragraph
from nodgate_bot.platforms import arguments
from nodgate_bot.platforms.arguments import PATH_MARK, Argument
from nodgate_bot.platforms.cached import cached_property
from nodgate_bot.platforms.card_content import Sent
from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.text import visible
from nodgate_bot.words import Words
from nodgate_engine.calls import BY_CALLER
from nodgate_engine.cards import Action, Destination

_VERBS = {"DELETE": "deletes", "PUT": "changes", "PATCH": "changes"}
_AUDIENCES = dict.fromkeys(("all", "@all", "!channel", "!everyone"), "everyone") | {"!here": "online"}
_URL = re.compile(r"(?:https?://(?P<host>[^/?]*))?(?:/…)?(?P<path>[^?]*)(?:\?(?P<query>.*))?", re.DOTALL)
_EXEC_ARGUMENTS = ["command", "folder", "host"]
_EXEC_FILE = f"files{PATH_MARK}"
_LONGEST_LEAD = 52
_NO_FRAMES = str.maketrans("“”【】", '""[]')
_DIGEST = re.compile(r"^sha256:[0-9a-f]{64}")


class _Url(NamedTuple):
    host: str
    path: str
    query: str


class ActionText:
    def __init__(self, action: Action, words: Words, states: Sequence[str] = ()) -> None:
        self.action = action
        self._say = words
        self._states = list(states)
        self.texts = ""
        """Which of the card's passages it sends, if the card has several."""

    @property
    def summary(self) -> str:
        """The workflow's own words for it, if it has any."""
        return one_line(self.action.summary)

    @property
    def lead(self) -> str:
        """The summary, to stand above the headline.

        It may hold a caller's value, so it is in quotation marks that it cannot close, and only a short one leads.
        """
        return f"“{self.summary.translate(_NO_FRAMES)}”" if 0 < len(self.summary) <= _LONGEST_LEAD else ""

    @property
    def long_summary(self) -> str:
        """One that does not lead, and follows the headline."""
        return "" if self.lead else self.summary

    @cached_property
    def headline(self) -> str:
        """What it does, and where. A path names the thing that is acted on, so it is all there."""
        action = self.action
        if action.destination:
            return self._say("action.posts", place=self._place(action.destination))
        if action.method == BY_CALLER:
            name = one_line(action.where)
            return self._say("action.command") if self._is_exec else self._say("action.runs", name=name)
        if action.method == "RUN":
            return self._say("action.starts", name=one_line(action.where.removeprefix("workflow ")))
        system, _, app = (action.connector or "").partition(":")
        if app and system in PLATFORMS and self.message:  # whose path only says that a message is posted
            return self._say("action.posts", place=self._say.translate(PLATFORMS[system].label))
        place = PATH_MARK.join(filter(None, [action.connector or self._url.host, *arguments.of_path(self._url.path)]))
        verb = "posts" if self.message else _VERBS.get(action.method, "sends")
        return self._say(f"action.{verb}", place=visible(place))

    @cached_property
    def message(self) -> Sent | None:
        """What it sends for people to read. A card shows that as a passage, and not among the arguments."""
        action = self.action
        report = markdown.of_action(action)
        if report is not None:
            return Sent(report, values=tuple(each.text for each in action.passages if each.origin == "value"))
        # A chat format sends JSON, and gives the card only the words inside it.
        is_prose = (
            bool(action.text.strip())
            and not action.text.lstrip().startswith("{")
            and not arguments.is_json(action.text)
        )
        if action.method == "POST" and "json" in self._content_type and is_prose:
            return Sent(Document.of(Paragraph.of(action.text)), action.text)
        return None

    @cached_property
    def arguments(self) -> list[Argument]:
        """The values in its headers, its query and its body."""
        query = self._url.query
        in_query = arguments.of_form(query)
        if in_query is None:
            in_query = [Argument(self._say("action.query"), visible(query), is_block=True)]
        # No name in a query or a body has brackets outside quotation marks, so none can pass for a header.
        in_headers = [
            each._replace(label=self._say("action.header", name=each.label))
            for each in arguments.of_headers(self.action.headers)
        ]
        return in_headers + in_query + self._in_body()

    @property
    def facts(self) -> list[str]:
        """What has become of it, whom it notifies, what it costs and whether it can be undone."""
        facts: list[str] = [self._say(f"step.{state}") for state in self._states]
        if self._states == ["cancelled"]:
            return facts
        if self._states in (["failed"], ["undone"]):
            return facts + self._reach()
        is_past_warning = self._states and self.action.undo == "none"
        return facts + [term for term in self.terms if not (is_past_warning and term == self._say("action.none"))]

    @property
    def terms(self) -> list[str]:
        """The facts as they were when people were asked."""
        action = self.action
        terms = self._reach()
        if action.repeated:
            terms.append(self._say("action.repeated"))
        if action.conditional:
            terms.append(self._say("action.conditional"))
        terms.append(self._say(f"action.{action.undo}"))
        if action.undo == "irreversible" and action.undo_by:
            terms.append(self._say("action.correction"))
        return terms

    @property
    def details(self) -> list[Argument]:
        """The call exactly as it is sent, for an engineer."""
        action = self.action
        details = [Argument.of_text(self._say("details.call"), f"{action.method} {action.where}")]
        details += [
            Argument.of_text(self._say("details.header", name=one_line(name)), value)
            for name, value in action.headers.items()
        ]
        if action.mentions:
            names = ", ".join(action.mentions)
            mentions = self._say("details.mentions.apart", names=names) if action.destination else names
            details.append(Argument.of_text(self._say("details.mentions"), mentions))
        if action.undo_by:
            details.append(Argument.of_text(self._say(f"details.{action.undo}"), action.undo_by))
        if action.text:
            details.append(Argument(self._say("details.body"), visible(action.text), is_block=True))
        return details

    @property
    def lines(self) -> list[str]:
        """All but the details, for where there are no styles. Only the gateway's own lines are not indented."""
        fields = [f"· {line}" for argument in self.arguments for line in argument.lines]
        summary = [f"· {self.long_summary}"] if self.long_summary else []
        return [*filter(None, [self.lead]), self.headline, *summary, *fields, *self.facts]

    def _in_body(self) -> list[Argument]:
        action = self.action
        if not action.text:
            return []
        if self.message:
            return self._beside_message()
        is_form = "x-www-form-urlencoded" in self._content_type and not action.text.lstrip().startswith("{")
        fields = arguments.of_form(action.text) if is_form else arguments.of_json(action.text)
        if fields is None:
            return [Argument(self._say("action.body"), visible(action.text), is_block=True)]
        return list(map(self._of_exec, fields)) if self._is_exec else fields

    def _beside_message(self) -> list[Argument]:
        """Such as the channel that a message goes to."""
        rest = markdown.beside_report(self.action) if self.action.passages else ""
        if not rest:
            return []
        return arguments.of_json(rest) or [Argument.of_text(self._say("action.recipient"), rest.removesuffix(": …"))]

    @cached_property
    def _is_exec(self) -> bool:
        """It has just the arguments that `nodgate exec` gives, so no other can take one of their labels."""
        action = self.action
        fields = arguments.of_json(action.text) if (action.method, action.where) == (BY_CALLER, "exec") else None
        labels = [each.label for each in fields or () if not each.label.startswith(_EXEC_FILE)]
        return sorted(labels) == _EXEC_ARGUMENTS

    def _of_exec(self, field: Argument) -> Argument:
        """A file's digest is a detail."""
        if field.label in _EXEC_ARGUMENTS:
            return field._replace(label=self._say(f"exec.{field.label}"))
        label = self._say("exec.file", name=field.label.removeprefix(_EXEC_FILE))
        return field._replace(label=label, value=_DIGEST.sub(self._say("action.file-as-now"), field.value))

    def _reach(self) -> list[str]:
        action = self.action
        facts: list[str] = [self.texts] if self.texts else []
        if action.files:
            facts.append(self._say("action.files", names=", ".join(one_line(file.name) for file in action.files)))
        if action.mentions:
            names = ", ".join(map(self._audience, action.mentions))
            # A report's mentions follow it in a message that the card does not show.
            facts.append(self._say("action.mentions.apart" if action.destination else "action.mentions", names=names))
        if action.cost:
            facts.append(self._say("action.cost", cost=one_line(action.cost)))
        return facts

    def _audience(self, mention: str) -> str:
        return self._say(f"audience.{_AUDIENCES[mention]}") if mention in _AUDIENCES else one_line(mention)

    def _place(self, to: Destination) -> str:
        platform = self._say.translate(PLATFORMS[to.platform].label) if to.platform in PLATFORMS else to.platform
        return self._say(f"place.{to.kind}", platform=platform, name=one_line(to.name))

    @cached_property
    def _url(self) -> _Url:
        action = self.action
        is_call = not action.destination and action.method not in (BY_CALLER, "RUN")
        match = _URL.fullmatch(action.where.removesuffix(f" ({action.connector})")) if is_call else None
        return _Url(match["host"] or "", match["path"], match["query"] or "") if match else _Url("", "", "")

    @property
    def _content_type(self) -> str:
        return next(
            (value.lower() for name, value in self.action.headers.items() if name.lower() == "content-type"), ""
        )
