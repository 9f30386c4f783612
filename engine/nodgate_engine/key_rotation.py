"""Which signing keys a database is used with, so that a lost or wrong key is not taken for its own."""

from collections.abc import Sequence

from nodgate_engine import seal_upkeep
from nodgate_engine.errors import Conflict
from nodgate_engine.store import Tx, rule_history, switches
from nodgate_engine.values import dump_json, parse_json

_SWITCH = switches.SIGNING_KEY_IDS

WAYS_OUT = (
    "put that key back, in `signing_keys` or as `nodgate.key`. To rotate, list it after the new one."
    " If it is lost for good, run `{command}`"
)
REPLACE = "nodgate replace-key"


def recorded_key_ids(tx: Tx) -> list[str]:
    """Those of the last gateway to start. The first is the one that signs."""
    ids: list[str] = parse_json(switches.get(tx, _SWITCH) or "[]")
    return ids


def require_signing_key(used: Sequence[str], given: Sequence[str], command: str = REPLACE) -> None:
    """A key that no longer signs may be left out, as the last step of a rotation."""
    if used and used[0] not in given:
        found = f"the configuration gives {', '.join(given)}" if given else "there is no key"
        problem = f"the database was last used with the signing key whose id is {used[0]}, and {found}"
        raise Conflict(f"{problem}; {WAYS_OUT.format(command=command)}")


def record_keys(tx: Tx, given: Sequence[str]) -> None:
    if recorded_key_ids(tx) == list(given):
        return
    tx.lock_name(_SWITCH)  # of two replicas that start together with different keys, one must be refused
    require_signing_key(recorded_key_ids(tx), given)
    overwrite_keys(tx, given)


def overwrite_keys(tx: Tx, given: Sequence[str]) -> None:
    _require_known_to_replicas(tx, given[0])
    switches.put(tx, _SWITCH, dump_json(given))
    seal_upkeep.move_to_first_key(tx)  # from now on the other keys may be left out


def _require_known_to_replicas(tx: Tx, key_id: str) -> None:
    """One that lacked it would take every vote and planned write for a forgery."""
    if not tx.on_postgres:
        return
    for replica in rule_history.running_replicas(tx, rule_history.load(tx), me=0):
        if key_id not in replica.key_ids:
            raise Conflict(
                f"the running replica {replica.name} lacks the signing key whose id is {key_id}; first restart every"
                " replica with that key last in `signing_keys`, or stop them all"
            )
