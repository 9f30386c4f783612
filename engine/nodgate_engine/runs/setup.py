"""What the configuration gives to every transaction that moves a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.audit.signing import Signer
from nodgate_engine.keys import SigningKey
from nodgate_engine.ports import Connectors, Receiver
from nodgate_engine.workflow.catalog import Workflow


@dataclass(frozen=True)
class Setup:
    rules: Rules
    workflows: Mapping[str, Workflow]
    connectors: Connectors
    keys: tuple[SigningKey, ...]
    public_url: str
    receivers: Mapping[str, Receiver] = field(default_factory=dict)
    retention: float | None = None

    @cached_property
    def signer(self) -> Signer:
        return Signer(self.keys)
