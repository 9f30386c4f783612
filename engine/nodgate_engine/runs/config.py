"""What the configuration gives to every transaction that moves a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import StepError
from nodgate_engine.keys import SigningKey
from nodgate_engine.people import Owner
from nodgate_engine.ports import Connectors, Receiver
from nodgate_engine.proofs import Signer
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.workflow.catalog import Workflow

KEY_REMOVED = Ending(
    status="cancelled",
    outcome="cancelled",
    error=StepError("KeyRemoved", "withdrawn, as the key that asked for this has been removed").error,
)


@dataclass(frozen=True)
class EngineConfig:
    """What the configuration gives to every transaction that moves a run. A reload replaces it whole."""

    rules: Rules
    workflows: Mapping[str, Workflow]
    connectors: Connectors
    keys: tuple[SigningKey, ...]
    public_url: str
    receivers: Mapping[str, Receiver] = field(default_factory=dict)
    retention: float | None = None
    digest: str = ""
    """Of the rules and the workflows, by which a replica knows whether it is behind."""

    @cached_property
    def signer(self) -> Signer:
        return Signer(self.keys)

    def is_removed_key(self, caller: str) -> bool:
        """Whether a run's owner is a key that the configuration has lost."""
        owner = Owner.parse(caller)
        return owner.kind == "key" and owner.name not in self.rules.key_rights
