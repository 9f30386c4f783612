"""Who may do what. Every command and query of the engine asks `authorize`.

Who may vote is not settled here: that is each policy's business, in `approvals`.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nodgate_engine.approvals.policy import ADMINS, AUDITORS, OPERATORS, STAFF, KeyRights, Rules, Scope
from nodgate_engine.errors import Forbidden, NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Owner, Person
from nodgate_engine.teams import UNNAMED, Teams

Action = Literal[
    "workflow.read",
    "workflow.start",
    "run.start",
    "run.read",
    "run.amend",
    "run.cancel",
    "request.decide",
    "file.upload",
    "file.read",
    "delegation.read",
    "delegation.change",
    "case.read",
    "case.command",
    "case.skip",
    "outcome.report",
    "audit.read",
    "account.use",
    "team.read",
    "team.manage",
    "gateway.manage",
    "gateway.run",
]


@dataclass(frozen=True)
class Principal:
    """An actor, with the rights that the rules in force give them."""

    actor: Actor
    person: Person | None
    key: KeyRights | None
    """None unless they came through the API."""
    teams: Teams = field(repr=False)

    @classmethod
    def of(cls, rules: Rules, actor: Actor) -> "Principal":
        """Look up the rights of an actor whom an edge has verified."""
        if actor.kind != "api":
            return cls(actor, rules.identify(actor.principal), None, rules.teams)
        key = rules.key_rights.get(actor.credential) or KeyRights(actor.credential)
        return cls(actor, rules.people.get(key.person or ""), key, rules.teams)

    @property
    def key_team(self) -> str | None:
        """The team that their key never leaves, whoever its person is. None unless they came through the API."""
        return self.teams.of_key(self.key.name) if self.key else None

    @property
    def caller(self) -> str:
        """The name under which the runs that they start are recorded: their key's, or one such as `console:ann`."""
        if self.key:
            return str(Owner("key", self.key.name))
        if self.person and self.actor.kind in ("console", "chat"):  # what they start in chat is theirs there too
            return str(Owner("console", self.person.key))
        return str(Owner("cli", self.actor.principal))


GATEWAY = Principal(Actor(principal="gateway", via="gateway", credential="its own process"), None, None, Teams())
"""The process itself, for its upkeep and for finding out who a visitor is. It may do `gateway.run` and no more."""


@dataclass(frozen=True)
class Resource:
    """What is known of the thing that is acted on."""

    name: str
    """For a refusal, such as `execution run_1`."""
    team: str = field(kw_only=True)
    owner: str | None = None
    """The key that started its run."""
    connector: str | None = None
    """For a write, the connector that it went through."""
    involves_person: bool = False
    """The principal's person has a part in it, as a requester, an approver or a delegate."""
    missing: str | None = None
    """What is said of one that does not exist, if that is not `there is no NAME`. An outsider is told the same."""


class Grant(NamedTuple):
    """One way to be allowed an action. All that it names must hold."""

    scope: Scope | None
    """None for someone who is signed in."""
    roles: tuple[str, ...] = ()
    only: Literal["own", "involved", "connector"] | None = None


_GRANTS: dict[Action, tuple[Grant, ...]] = {
    "workflow.read": (Grant("read"), Grant("read-all")),
    "workflow.start": (Grant(None),),  # which workflows is for `starters` to say
    "run.start": (Grant("run"),),
    "run.read": (
        Grant("read", only="own"),
        Grant("read", only="involved"),
        Grant("read", STAFF),
        Grant("read-all"),
        Grant("run", only="own"),
        Grant(None, STAFF),
    ),
    "run.amend": (Grant("run", only="own"), Grant("decide")),
    "run.cancel": (Grant("run", only="own"), Grant("operate"), Grant(None, OPERATORS)),
    "request.decide": (Grant("decide"), Grant(None)),
    "file.upload": (Grant("run"), Grant(None)),
    "file.read": (Grant("read"), Grant("read-all"), Grant("run"), Grant("decide"), Grant(None)),
    "delegation.read": (
        Grant("read", only="involved"),
        Grant("read", AUDITORS),
        Grant("read-all"),
        Grant(None, AUDITORS),
    ),
    "delegation.change": (Grant("decide"), Grant(None)),
    "case.read": (
        Grant("operate"),
        Grant("read", only="own"),
        Grant("read", OPERATORS),
        Grant("read-all"),
        Grant(None, OPERATORS),
    ),
    "case.command": (Grant("operate", OPERATORS), Grant(None, OPERATORS)),
    "case.skip": (Grant("operate", ADMINS), Grant(None, ADMINS)),
    "outcome.report": (
        Grant("report", only="connector"),
        Grant("operate", only="connector"),
        Grant("operate", OPERATORS),
    ),
    "audit.read": (Grant(None, AUDITORS),),
    "account.use": (Grant(None),),
    "team.read": (Grant(None, STAFF),),
    "team.manage": (Grant(None, ADMINS),),
    "gateway.manage": (Grant(None, ADMINS),),
    "gateway.run": (),
}
_REFUSALS: dict[Action, str] = {
    "run.amend": "another key started this run; amending it takes an approver's key with the scope `decide`",
    "run.cancel": "another key started this run; cancelling it takes the scope `operate`",
    "case.command": "this takes a key whose person has the role `operator` or `admin`",
    "case.skip": message("skipping a step takes the role `admin`"),
    "outcome.report": (
        "a key reports only on the writes of the connectors in its `connectors`; add this one there under `api_keys`,"
        " or use a key with the scope `operate` whose person has the role `operator` or `admin`"
    ),
}


def authorize(principal: Principal, action: Action, resource: Resource | None = None) -> None:
    """Raise Forbidden unless the principal may do this, or NotFound if they may not even know that it exists.

    Without a resource, this asks only whether they could do it to anything at all.
    """
    key = principal.key
    scopes = scopes_for(action)
    if key and scopes and not set(key.scopes) & set(scopes):
        raise Forbidden(
            f"the key `{key.name}` lacks the scope `{scopes[0]}`; use a key that has it, or add it in `api_keys`"
        )
    if may(principal, action, resource):
        return
    # Whether it exists is not theirs to know either.
    if resource and (action.endswith(".read") or _is_outsider(principal, resource.team)):
        raise NotFound(resource.missing or f"there is no {resource.name}")
    raise Forbidden(_REFUSALS.get(action, message("your roles do not allow this")))


def may(principal: Principal, action: Action, resource: Resource | None = None) -> bool:
    """As `authorize`, with an answer in place of an error."""
    if principal.actor.kind == "cli":  # whoever can run commands with the configuration can edit it too
        return True
    if principal is GATEWAY:
        return action == "gateway.run"
    if action == "gateway.manage":
        teams: tuple[str, ...] = (UNNAMED,)  # whose admins are the gateway's
    else:
        teams = (resource.team,) if resource else principal.teams.names
    return any(_holds(grant, principal, team, resource) for team in teams for grant in _GRANTS[action])


def teams_for(principal: Principal, action: Action) -> frozenset[str] | None:
    """The teams in which they may do it to what is not theirs. None for every team, past ones too."""
    if principal.key is None and may(principal, "gateway.manage"):
        return None
    return frozenset(team for team in principal.teams.names if may(principal, action, Resource("anything", team=team)))


def scopes_for(action: Action) -> tuple[Scope, ...]:
    """The scopes of which a key needs one for this action."""
    return tuple(dict.fromkeys(grant.scope for grant in _GRANTS[action] if grant.scope))


def _is_outsider(principal: Principal, team: str) -> bool:
    if principal.key:
        return principal.key_team != team
    return principal.person is None or principal.teams.roles_of(principal.person, team).isdisjoint(STAFF)


def _holds(grant: Grant, principal: Principal, team: str, resource: Resource | None) -> bool:
    key = principal.key
    person = principal.person
    if grant.scope not in (key.scopes if key else (None,)):
        return False
    if key and principal.key_team != team:
        return False
    if grant.roles and not (person and principal.teams.roles_of(person, team) & set(grant.roles)):
        return False
    if resource is None or grant.only is None:
        return True
    if grant.only == "involved":
        return resource.involves_person
    if grant.only == "own":
        return key is not None and resource.owner == key.name
    return key is not None and resource.connector in key.connectors
