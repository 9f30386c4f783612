"""Which rules are the newest, among replicas that each read their own files.

Files carry no date that can be trusted, so the order is the one in which the database first saw them.
SQLite has one process, whose rules are always the newest.
"""

from pydantic import Field

from nodgate_engine.errors import Behind
from nodgate_engine.store import switches
from nodgate_engine.store.transaction import Tx, has_died
from nodgate_engine.values import MutableRecord, dump_json, fingerprint

Sections = dict[str, str]
"""A digest of each section of the configuration that decisions depend on, and one of the workflows."""

_HISTORY = "rules:order"
_EARLIER_KEPT = 5000
_STOPPED_KEPT = 100


class Replica(MutableRecord):
    owner: int
    place: str
    """The same after a restart, unless the machine's name changes."""
    name: str
    sections: Sections
    base: Sections = Field(default_factory=dict)
    """Its sections when they were last the newest, or else when it was first seen."""
    refused: list[str] = Field(default_factory=list)
    """The places of the faults in its last reload."""
    key_ids: list[str] = Field(default_factory=list)
    """Of its signing keys."""
    stopped: bool = False


class RuleHistory(MutableRecord):
    sections: Sections = Field(default_factory=dict)
    """The newest rules."""
    earlier: list[str] = Field(default_factory=list)
    """The digests of those that were the newest before."""
    shared: bool = False
    """Two processes have run on this database at once."""
    replicas: list[Replica] = Field(default_factory=list)
    """The last to have started or reloaded comes last."""


def digest_of(sections: Sections) -> str:
    return fingerprint(sections)[:32]


def is_behind(tx: Tx, digest: str) -> bool:
    """Whether another replica has newer rules than those with this digest.

    An offline command has no digest, and is never behind: whoever runs one can edit the files anyway.
    """
    return bool(digest) and tx.on_postgres and switches.get(tx, switches.RULES) not in (None, digest)


def require_newest(tx: Tx, digest: str) -> None:
    if is_behind(tx, digest):
        raise Behind


def load(tx: Tx) -> RuleHistory:
    return RuleHistory.model_validate_json(switches.get(tx, _HISTORY) or "{}")


def running_replicas(tx: Tx, history: RuleHistory, me: int) -> list[Replica]:
    """The replicas other than this one."""
    others = (each for each in history.replicas if each.owner != me and not each.stopped)
    return [each for each in others if not has_died(tx, each.owner)]


def join(tx: Tx, me: Replica) -> bool:
    """Record the rules that a replica has read, at its start or on a reload. False if it is behind."""
    if not tx.on_postgres:
        return True
    tx.lock_name(_HISTORY)
    history = load(tx)
    others = running_replicas(tx, history, me.owner)
    history.shared |= bool(others)
    before = _last_seen(history, me)
    if me.sections != history.sections and _may_replace(history, me, before, others):
        _replace(tx, history, me.sections, {"principal": me.name, "via": "files"})
    is_newest = me.sections == history.sections
    base = before.base if before and not is_newest else me.sections
    me = me.model_copy(update={"base": base})
    gone = [each for each in history.replicas if each.owner != me.owner and each not in others]
    forgotten = gone[:-_STOPPED_KEPT]
    for each in forgotten:
        switches.put(tx, f"{switches.REPLICA}{each.owner}", None)
    kept = [each for each in history.replicas if each.owner != me.owner and each not in forgotten]
    history.replicas = [*kept, me]
    switches.put(tx, f"{switches.REPLICA}{me.owner}", digest_of(me.sections))
    switches.put(tx, _HISTORY, dump_json(history))
    return is_newest


def leave(tx: Tx, owner: int) -> None:
    """Record that a replica has stopped. Its lock may take a moment to go, and its successor must not count it."""
    tx.lock_name(_HISTORY)
    history = load(tx)
    for each in history.replicas:
        each.stopped |= each.owner == owner
    switches.put(tx, f"{switches.REPLICA}{owner}", None)
    switches.put(tx, _HISTORY, dump_json(history))


def roll_back(tx: Tx, sections: Sections, actor: object) -> list[str]:
    """Make these rules the newest, on an admin's word. Returns the sections that change."""
    tx.lock_name(_HISTORY)
    history = load(tx)
    if changed := differing_sections(history.sections, sections):
        _replace(tx, history, sections, actor, deliberate=True)
        switches.put(tx, _HISTORY, dump_json(history))
    return changed


def differing_sections(one: Sections, other: Sections) -> list[str]:
    return sorted(name for name in one | other if one.get(name) != other.get(name))


def _last_seen(history: RuleHistory, me: Replica) -> Replica | None:
    """This process before its reload, or else its predecessor."""
    here = [each for each in history.replicas if each.place == me.place]
    return next((each for each in here if each.owner == me.owner), here[-1] if here else None)


def _may_replace(history: RuleHistory, me: Replica, before: Replica | None, others: list[Replica]) -> bool:
    """Whether the rules that `me` has read, which are not the newest, are to become so."""
    if not history.shared:
        return True
    is_new = digest_of(me.sections) not in history.earlier
    if before is None:
        return is_new
    if before.sections != history.sections:
        # A new workflow or secret on a replica that missed an edit must not carry its old policy back in.
        return is_new and set(differing_sections(before.base, history.sections)) <= set(
            differing_sections(before.base, me.sections)
        )
    # Its files were the newest and have gone back. A restart may be a slip, so it yields to those that still run.
    return is_new or before.owner == me.owner or not any(each.sections == history.sections for each in others)


def _replace(tx: Tx, history: RuleHistory, sections: Sections, actor: object, *, deliberate: bool = False) -> None:
    digest = digest_of(sections)
    if deliberate or digest in history.earlier:
        tx.audit("config.rolled_back", None, actor=actor, sections=differing_sections(history.sections, sections))
    earlier = [*history.earlier, digest_of(history.sections)]
    history.earlier = [each for each in earlier if each != digest][-_EARLIER_KEPT:]
    history.sections = sections
    switches.put(tx, switches.RULES, digest)
