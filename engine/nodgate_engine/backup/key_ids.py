"""Which signing keys a database is used with, so that a lost or wrong key is not taken for its own."""

from collections.abc import Sequence

from nodgate_engine.errors import Conflict
from nodgate_engine.store import Tx, switches
from nodgate_engine.values import dump_json, parse_json

_SWITCH = "signing-key-ids"

WAYS_OUT = (
    "put that key back, in `signing_keys` or as `nodgate.key`. To rotate, list it after the new one."
    " If it is lost for good, run `{command}`"
)
REPLACE = "nodgate replace-key"


def recorded(tx: Tx) -> list[str]:
    """Those of the last gateway to start. The first is the one that signs."""
    ids: list[str] = parse_json(switches.get(tx, _SWITCH) or "[]")
    return ids


def require(used: Sequence[str], given: Sequence[str], command: str = REPLACE) -> None:
    """A key that no longer signs may be left out, as the last step of a rotation."""
    if used and used[0] not in given:
        found = f"the configuration gives {', '.join(given)}" if given else "there is no key"
        problem = f"the database was last used with the signing key whose id is {used[0]}, and {found}"
        raise Conflict(f"{problem}; {WAYS_OUT.format(command=command)}")


def record(tx: Tx, given: Sequence[str]) -> None:
    if recorded(tx) == list(given):
        return
    tx.lock_name(_SWITCH)  # of two replicas that start together with different keys, one must be refused
    require(recorded(tx), given)
    overwrite(tx, given)


def overwrite(tx: Tx, given: Sequence[str]) -> None:
    switches.put(tx, _SWITCH, dump_json(given))
