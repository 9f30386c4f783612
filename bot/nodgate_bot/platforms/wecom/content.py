"""What a request asks people to read: in its card's quote if that fits, and otherwise in messages before the card.

Whatever its requester wrote stands in a quote, under a heading of the gateway's. Outside one, the gateway speaks.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from nodgate_bot.markdown import Block, Code, Document, Paragraph, Quote, Span, Table, plain
from nodgate_bot.platforms.action_text import ActionText
from nodgate_bot.platforms.arguments import Argument
from nodgate_bot.platforms.cached import cached_property
from nodgate_bot.platforms.card_parts import abridged, one_line
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.platforms.wecom.markdown import parts
from nodgate_bot.platforms.wecom.medium import Attachment, Markdown, Medium, Message
from nodgate_bot.word_changes import Excerpt
from nodgate_engine.files import File
from nodgate_engine.values import parse_json

# WeCom states no limit for a quote. With this much, a whole card is still on one screen.
_LONGEST_QUOTE = 300
_MOST_QUOTED_LINES = 9
_LONGEST_HEADING = 60
# Longer code keeps its head and its tail, and goes whole as a file.
_MOST_LINES_OF_CODE = 30
_LONGEST_CODE = 1500
_ROOM_TO_CONTINUE = 64
# Spaces that wrap a line could put a heading of the requester's own at the start of the next.
_PADDING = re.compile(r"[^\S\n]{4}【")
_SLOT = re.compile("⟦[^⟦⟧]*⟧")
_NO_BRACKETS = str.maketrans("【】", "[]")


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[str]
    """As a card's quote has it."""
    document: Document
    """As a message has it."""
    needs_message: bool = False

    @classmethod
    def of_lines(cls, heading: str, lines: Sequence[str]) -> "Section":
        return cls(heading, lines, Document.of(*map(Paragraph.of, lines)))


class Content:
    def __init__(self, text: CardText, medium: Medium) -> None:
        self._text = text
        self._say = text.say
        self._medium = medium

    @cached_property
    def is_short(self) -> bool:
        """The card holds all of it, so the request is one message."""
        text = self._text
        if text.card.question.files or text.on_decline or not self._terms_fit:
            return False
        return _fits([*self._changes, *self._long_title, *self._sections, *self._places])

    @cached_property
    def quote(self) -> dict[str, str]:
        """The title and the text of the card's quote. Empty if it has nothing to show."""
        everything = [*self._changes, *self._long_title, *self._sections, *self._places]
        if not self._text.is_open:
            quote = _quoted(everything if _fits(everything) else _shortened(self._filled_in))
            return {part: _SLOT.sub("…", words) for part, words in quote.items()}  # no value will come now
        if self.is_short:
            return _quoted(everything)
        sections = [*_shortened(self._changes), *self._places]
        return _quoted(sections if _fits(sections) else _shortened(self._changes or self._places))

    @cached_property
    def terms(self) -> list[str]:
        """In the gateway's own words: who edited it, where it goes, what it costs, and whether it can be undone."""
        return self._terms(with_places=self._places_fit)

    @cached_property
    def real_values(self) -> list[str]:
        """Once a request is settled, the lines in which a value has taken a slot's place."""
        return [line for section in self._filled_in for line in section.lines]

    @cached_property
    def messages(self) -> list[Message]:
        """What goes before the card: the text, then the files."""
        if self.is_short:
            return []
        text = self._text
        sections = [
            *([] if _fits(self._changes) else self._changes),
            *self._sections,
            *([] if self._all_terms_are_on_the_card else map(self._with_facts, text.actions)),
            *self._on_decline,
        ]
        has_text = bool(sections or self._long_title)
        heading = Paragraph.of(Span(f"{text.label}: ", bold=True), one_line(text.title))
        before = self._drawn(heading, sections) if has_text else []
        return [*before, *map(Attachment, text.card.question.files)]

    @property
    def is_too_long(self) -> bool:
        return sum(isinstance(message, Markdown) for message in self.messages) > self._medium.most_parts

    @cached_property
    def details(self) -> list[Message]:
        """What an engineer would check. The ids come first, as a long body may not all fit."""
        text = self._text
        actions = [*text.actions, *text.on_decline]
        sections = [
            self._of_arguments(text.say("wecom.details.request"), text.details),
            *(self._of_arguments(action.headline, action.details) for action in actions),
        ]
        heading = Paragraph.of(Span(f"{text.button('details')}: ", bold=True), one_line(text.title))
        messages = self._drawn(heading, sections)
        most = self._medium.most_parts
        return messages if len(messages) <= most else [*messages[:most], Markdown(self._say("details.more"))]

    # The gateway's words about the actions

    def _terms(self, *, with_places: bool) -> list[str]:
        text = self._text
        actions = text.actions
        facts = list(dict.fromkeys(" · ".join(self._facts(action)) for action in actions))
        if len(facts) > 1:
            lines = [f"{self._headline(action)}: {' · '.join(self._facts(action))}" for action in actions]
        else:
            lines = [*(self._unnamed_places if with_places else []), *facts]
        about_title = [passage.heading for passage in text.passages if not passage.document]
        return [line for line in dict.fromkeys([text.editors, *lines, *about_title]) if line]

    def _headline(self, action: ActionText) -> str:
        """Numbered if a field says that it is the same as in an earlier action."""
        number = f"{self._numbers[id(action)]}. " if self._numbers else ""
        return number + one_line(action.headline)

    @cached_property
    def _numbers(self) -> dict[int, int]:
        actions = [*self._text.actions, *self._text.on_decline] if self._text.points_back else []
        return {id(action): number for number, action in enumerate(actions, 1)}

    def _facts(self, action: ActionText) -> list[str]:
        return [one_line(fact) for fact in action.facts]

    @cached_property
    def _unnamed_places(self) -> list[str]:
        """Where each action goes. An action with fields says so itself, in their heading, unless that is above."""
        text = self._text
        may_be_short = not text.card.question.files and _fits([*self._changes, *self._long_title, *self._sections])
        places = [self._headline(action) for action in text.actions if not (may_be_short and _has_fields(action))]
        return list(dict.fromkeys(places))

    @cached_property
    def _places_fit(self) -> bool:
        return len("\n".join(self._terms(with_places=True))) <= self._medium.prose

    @cached_property
    def _terms_fit(self) -> bool:
        return len("\n".join(self.terms)) <= self._medium.prose

    @cached_property
    def _places(self) -> list[Section]:
        """They move into the quote if there is no room beneath it."""
        if self._places_fit or not self._terms_fit or not self._unnamed_places:
            return []
        return [Section.of_lines(self._text.actions_heading, self._unnamed_places)]

    @property
    def _all_terms_are_on_the_card(self) -> bool:
        return self._terms_fit and (not self._places or _fits([*_shortened(self._changes), *self._places]))

    def _with_facts(self, action: ActionText) -> Section:
        return Section.of_lines(action.headline, [" · ".join(action.facts)])

    # The requester's words

    @cached_property
    def _changes(self) -> list[Section]:
        text = self._text
        lines = list(text.changes)
        for revision in text.revisions:
            name = f"{revision.name}: " if len(text.card.question.changes) > 1 else ""
            lines += [name + self._marked(excerpt) for excerpt in revision.excerpts]
            lines += [revision.more] if revision.more else []
        return [Section.of_lines(text.changes_heading, lines)] if lines and text.is_open else []

    def _marked(self, excerpt: Excerpt) -> str:
        """WeCom cannot strike text out, so each change is spelt in brackets: `rose 【12 → 15】 in May`."""
        pieces = []
        for is_kept, spans in groupby(excerpt, lambda span: span.kind == "kept"):
            words = {span.kind: span.text.translate(_NO_BRACKETS) for span in spans}
            if is_kept:
                pieces.append(words["kept"])
                continue
            kind = "replaced" if len(words) > 1 else next(iter(words))
            pieces.append(self._say(f"wecom.change.{kind}", **{name: each.strip() for name, each in words.items()}))
        return "".join(pieces)

    @cached_property
    def _long_title(self) -> list[Section]:
        title = self._text.title
        return [Section.of_lines(self._say("wecom.question"), [title])] if len(title) > self._medium.title else []

    @cached_property
    def _sections(self) -> list[Section]:
        text = self._text
        sections = [self._led(action) for action in text.actions if _has_fields(action)]
        for passage in (each for each in text.passages if each.document):
            lines = [line for line in plain(passage.document).splitlines() if line.strip()]
            has_table = any(isinstance(block, Table) for block in passage.document.blocks)
            sections.append(Section(passage.heading, lines, passage.document, needs_message=has_table))
        return sections

    @cached_property
    def _on_decline(self) -> list[Section]:
        sections = []
        for action in self._text.on_decline:
            section = self._of_action(f"{self._say('decline.instead')}: {self._headline(action)}", action)
            facts = Paragraph.of(" · ".join(action.facts))
            sections.append(Section(section.heading, section.lines, Document.of(section.document, facts)))
        return sections

    @cached_property
    def _filled_in(self) -> list[Section]:
        """The lines of each section that hold a value which was not known when people were asked."""
        values = [_as_shown(value) for action in self._text.card.actions for value in action.filled]
        beginnings = list(dict.fromkeys(value.splitlines()[0] for value in values if value))[:_MOST_QUOTED_LINES]

        def holds_one(line: str) -> bool:
            return any(each in line for each in beginnings)

        places = Section.of_lines(self._text.actions_heading, [self._headline(each) for each in self._text.actions])
        sections = [*self._sections, places] if beginnings else []
        found = [Section.of_lines(each.heading, list(filter(holds_one, each.lines))) for each in sections]
        return [section for section in found if section.lines]

    def _led(self, action: ActionText) -> Section:
        """Under the workflow's words for it, if they may lead, with where it goes as its first line."""
        headline = self._headline(action)
        if not action.lead:
            return self._of_action(headline, action)
        fields = self._of_arguments(action.lead, action.arguments)
        return Section(action.lead, [headline, *fields.lines], Document.of(Paragraph.of(headline), fields.document))

    def _of_action(self, heading: str, action: ActionText) -> Section:
        section = self._of_arguments(heading, action.arguments)
        if not action.summary:
            return section
        document = Document.of(Paragraph.of(action.summary), section.document)
        return Section(heading, [action.summary, *section.lines], document)

    def _of_arguments(self, heading: str, arguments: Iterable[Argument]) -> Section:
        lines: list[str] = []
        blocks: list[Block] = []
        for argument in arguments:
            is_one_line = "\n" not in argument.value
            lines += [f"{argument.label}: {argument.value}"] if is_one_line else argument.lines
            label = Span(f"{argument.label}: ", bold=True)
            if argument.is_block:
                blocks += (Paragraph.of(label), Code(argument.value))
            else:
                blocks.append(Paragraph.of(label, argument.value))
        return Section(heading, lines, Document.of(*blocks))

    # Messages

    def _drawn(self, heading: Paragraph, sections: Sequence[Section]) -> list[Message]:
        blocks: list[Block] = [heading]
        whole_texts: list[Attachment] = []
        for section in sections:
            blocks.append(Paragraph.of(Span(f"【{one_line(section.heading)}】", bold=True)))
            for block in section.document.blocks:
                blocks += self._framed(block, whole_texts)
        room = self._medium.text_bytes - _ROOM_TO_CONTINUE
        # One more than is ever sent, so that too long a text is known as such without all of it being drawn.
        contents = parts(Document.of(*blocks), self._medium.dialect, room, most=self._medium.most_parts + 1)
        return [*map(Markdown, contents), *whole_texts]

    def _framed(self, block: Block, whole_texts: list[Attachment]) -> Iterator[Block]:
        has_room_for_a_file = self._medium.uploads and len(whole_texts) < self._medium.most_parts // 5
        if not isinstance(block, Code) or not has_room_for_a_file:
            yield Quote((block,))
            return
        short = abridged(block.text, _MOST_LINES_OF_CODE, _LONGEST_CODE, self._say)
        if not short.gap:
            yield Quote((block,))
            return
        name = self._say("wecom.whole-text", number=len(whole_texts) + 1)
        whole_texts.append(_text_file(name, block.text))
        yield Quote((Code(short.head.removesuffix("\n"), block.language),))
        yield Paragraph.of(Span(f"{short.gap} {self._say('wecom.whole-text.below', name=name)}", bold=True))
        yield Quote((Code(short.tail, block.language),))


def _has_fields(action: ActionText) -> bool:
    return bool(action.arguments or action.summary)


def _as_shown(value: str) -> str:
    """A slot in JSON stands for a string with its quotation marks, and a field shows it without."""
    if value.startswith('"'):
        with suppress(ValueError):
            value = str(parse_json(value))
    return visible(value).strip()


def _text_file(name: str, text: str) -> Attachment:
    content = text.encode()
    return Attachment(File(id="", name=name, size=len(content), sha256=hashlib.sha256(content).hexdigest()), content)


def _quoted(sections: Sequence[Section]) -> dict[str, str]:
    """Among several sections each line has a bullet, so that none can pass for the next heading."""
    if not sections:
        return {}
    first, *others = sections
    bullet = "· " if others else ""
    lines = [bullet + line for line in first.lines]
    for section in others:
        lines += [f"【{one_line(section.heading)}】", *(bullet + line for line in section.lines)]
    return {"title": clip(one_line(first.heading), _LONGEST_HEADING), "quote_text": "\n".join(lines)}


def _fits(sections: Sequence[Section]) -> bool:
    if any(each.needs_message or len(each.heading) > _LONGEST_HEADING for each in sections):
        return False
    text = _quoted(sections).get("quote_text", "")
    is_small = len(text) <= _LONGEST_QUOTE and len(text.splitlines()) <= _MOST_QUOTED_LINES
    return is_small and not _PADDING.search(text)


def _shortened(sections: Sequence[Section]) -> list[Section]:
    """As they are if they fit, and otherwise the beginning of the first."""
    if _fits(sections):
        return list(sections)
    first = sections[0]
    text = clip("\n".join(first.lines[: _MOST_QUOTED_LINES - 1]), _LONGEST_QUOTE - len("\n…"))
    return [Section.of_lines(first.heading, [*text.splitlines(), *([] if text.endswith("…") else ["…"])])]
