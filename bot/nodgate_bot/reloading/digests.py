"""Digests of the rules, which are equal on two replicas if they would judge alike."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, SecretStr

from nodgate_bot.config import Config, leftovers
from nodgate_engine.store.rule_order import Sections
from nodgate_engine.values import fingerprint
from nodgate_engine.workflow.catalog import Workflow

JUDGING = (
    *("workflow_signers", "people", "policies", "routing", "api_keys", "connectors"),
    *("allowed_hosts", "external_resume", "cases", "console", "receivers", "systems"),
)
_WITH_CALLERS_SECRETS = ("api_keys", "systems")
# What the gateway shows to others lets nobody in here, and each replica may have short-lived ones of its own.
_OWN_CREDENTIALS = {"connectors": "headers", "receivers": "secret", "console": "client_secret"}


def sections(config: Config, workflows: Mapping[str, Workflow]) -> Sections:
    config, _ = leftovers.disable(config)
    found = {name: fingerprint(_plain(getattr(config, name), _OWN_CREDENTIALS.get(name))) for name in JUDGING}
    found |= {name: _hard_to_guess(found[name]) for name in _WITH_CALLERS_SECRETS}
    # One replica may keep the last good text of a faulty file while another, started since, has none.
    found["workflows"] = fingerprint({name: "" if each.errors else each.hash for name, each in workflows.items()})
    return {name: digest[:16] for name, digest in found.items()}


def _plain(value: Any, left_out: str | None) -> Any:
    """Without defaults, so that a release that adds a setting still knows the files of the one before."""
    if isinstance(value, BaseModel):
        fields = {name: field.default for name, field in type(value).model_fields.items() if name != left_out}
        value = {name: getattr(value, name) for name, default in fields.items() if getattr(value, name) != default}
    if isinstance(value, dict):
        return {key: _plain(item, left_out) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item, left_out) for item in value]
    return value.get_secret_value() if isinstance(value, SecretStr) else value


@lru_cache(maxsize=16)
def _hard_to_guess(digest: str) -> str:
    """Whoever reads the database must not be able to try keys against it at speed."""
    return hashlib.scrypt(digest.encode(), salt=b"nodgate rules", n=2**13, r=8, p=1).hex()
