"""The entries to add under `people`, and the YAML that shows them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from nodgate_bot.config import Config
from nodgate_bot.people_import.linking import Human
from nodgate_bot.platforms.text import visible

Entry = dict[str, str | list[str]]

_PLAIN_KEY = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][a-z0-9._-]*", re.IGNORECASE)
_LONGEST_SLUG = 40


@dataclass
class Proposal:
    new: dict[str, Entry] = field(default_factory=dict)
    additions: dict[str, Entry] = field(default_factory=dict)
    """Accounts that existing entries lack."""
    evidence: dict[str, str] = field(default_factory=dict)
    """By key, what shows that its accounts are one person's."""
    unchanged: int = 0
    held: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return (
            f"{len(self.new)} new, {len(self.additions)} to extend, {self.unchanged} listed already,"
            f" {len(self.held)} not linked, {len(self.left_out)} left out"
        )

    def as_yaml(self) -> str:
        """Only new entries are live, so that pasting it can never replace an entry and its roles."""
        lines = [*map(_comment, self.notes), "people:" if self.new else "people: {}"]
        for key, entry in self.new.items():
            lines += self._entry(key, entry)
        additions = [line for key, entry in self.additions.items() for line in self._entry(key, entry)]
        sections = {
            "To add to entries that exist:": additions,
            "Not linked, so not proposed:": [f"  {line}" for line in self.held],
            "Without an account on every platform:": [f"  {line}" for line in self.incomplete],
            "Left out:": [f"  {line}" for line in self.left_out],
        }
        for heading, content in sections.items():
            if content:
                lines += ["", *map(_comment, (heading, *content))]
        return "\n".join(lines) + "\n"

    def _entry(self, key: str, entry: Entry) -> Iterator[str]:
        evidence = f"  {_comment(self.evidence[key])}" if key in self.evidence else ""
        yield f"  {key if _PLAIN_KEY.fullmatch(key) else _quoted(key)}:{evidence}"
        yield from (f"    {name}: {_quoted(value)}" for name, value in entry.items())


def propose(config: Config, humans: Sequence[Human], notes: Iterable[str]) -> Proposal:
    proposal = Proposal(notes=list(notes))
    ready = []
    for human in humans:
        if human.left_out:
            proposal.left_out.append(f"{human.label}: {human.left_out}")
        elif human.held:
            proposal.held.append(f"{human.label}: {human.held}")
        elif not all(_is_literal(each.id) for each in human.new_accounts):
            proposal.held.append(f"{human.label}: the configuration would take their id for a variable; change the id")
        else:
            ready.append(human)
    keys = _Keys(config, [human for human in ready if not human.entries])
    for human in ready:
        key = human.entries[0] if human.entries else keys.take(human)
        accounts: Entry = {each.platform: each.id for each in human.new_accounts}
        if not human.entries:
            proposal.new[key] = _new_entry(human, accounts)
        elif accounts:
            proposal.additions[key] = accounts
        else:
            proposal.unchanged += 1
        if accounts and (human.entries or len(accounts) > 1):
            proposal.evidence[key] = f"linked by {_evidence(human)}"
        if accounts:
            proposal.incomplete += [f"{key}: {remark}" for remark in human.remarks]
    proposal.new = dict(sorted(proposal.new.items()))
    return proposal


def _new_entry(human: Human, accounts: Entry) -> Entry:
    """With their emails as aliases, by which a later import knows them and `onBehalfOf` may name them."""
    entry: Entry = {"name": human.names[0]} if human.names else {}
    aliases = [email for email in human.emails if _is_literal(email)]
    return entry | accounts | ({"aliases": aliases} if aliases else {})


def _evidence(human: Human) -> str:
    return ", ".join([*(row.place for row in human.rows[:1] if row.ids), *human.emails])


def _is_literal(text: str) -> bool:
    """The configuration fills in `${NAME}` from the environment, which holds its secrets."""
    return "${" not in text and text.isprintable()


class _Keys:
    """Makes keys that mean nobody else. One that a policy or a team still lists would bring its rights with it."""

    def __init__(self, config: Config, humans: Sequence[Human]) -> None:
        spellings = (name for person in config.rules.people.values() for name in (*person.spellings, *person.aliases))
        self._taken = {name.casefold() for name in (*spellings, *_mentioned(config))}
        self._wanted = Counter(map(_usual_key, humans))

    def take(self, human: Human) -> str:
        key = _usual_key(human)
        if key in self._taken or self._wanted[key] > 1:  # neither namesake gets the plain one
            key = f"{key}-{_slug(human.new_accounts[0].id)}"
        stem = key
        number = 1
        while key in self._taken:
            number += 1
            key = f"{stem}-{number}"
        self._taken.add(key)
        return key


def _usual_key(human: Human) -> str:
    choices = (*(email.partition("@")[0] for email in human.emails), *human.names, human.new_accounts[0].id)
    return next(filter(None, map(_slug, choices)), "person")


def _slug(text: str) -> str:
    return re.sub(r"[^\w-]+", ".", text.casefold())[:_LONGEST_SLUG].strip(".-")


def _mentioned(config: Config) -> Iterator[str]:
    for policy in config.policies.values():
        yield from (*policy.all_approvers, *policy.approval_limits)
    yield from (entry for entries in config.starters.values() for entry in entries)
    yield from (key.person for key in config.api_keys.values() if key.person)
    yield from (name for team in config.teams.values() for names in team.roles.values() for name in names)


def _quoted(value: str | list[str]) -> str:
    """JSON's strings are YAML's too, and no reader takes one for a number or a truth value."""
    return json.dumps(value, ensure_ascii=False)


def _comment(text: str) -> str:
    """On one line, whatever a profile or a cell holds."""
    return "# " + " ".join(visible(text).splitlines())
