"""The schema. A change here needs a migration; a test compares the two."""

from collections.abc import Callable
from typing import Any

from pydantic_core import from_json
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from nodgate_engine.values import dump_json


class Json(TypeDecorator[Any]):
    """JSON as text: JSONB would reorder keys and refuse a NUL in someone's draft."""

    impl = Text
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], str | None]:
        return lambda value: None if value is None else dump_json(value)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[str | None], Any]:
        return lambda value: None if value is None else from_json(value)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


metadata = MetaData()

definitions = Table(
    "definitions",
    metadata,
    Column("hash", Text, primary_key=True),
    _required("source", Text),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    _required("workflow_id", Text),
    _required("definition_hash", Text),
    _required("status", Text),
    Column("outcome", Text),
    Column("error", Json),
    _required("started_by", Text),
    _required("triggered_by", Text),
    Column("idempotency_key", Text),
    Column("body_hash", Text),
    Column("concurrency_key", Text),
    _required("checkpoint", Json),
    _required("version", Integer),
    _required("started_at", Double),
    Column("finished_at", Double),
    Column("pruned_at", Double),
    Index("runs_by_workflow", "workflow_id", "id"),
    Index("runs_by_caller", "started_by", "id"),
    _partial("runs_by_idempotency_key", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True),
    _partial("live_runs_by_group", "concurrency_key", where="concurrency_key IS NOT NULL AND finished_at IS NULL"),
    _partial("runs_to_prune", "finished_at", "id", where="finished_at IS NOT NULL AND pruned_at IS NULL"),
    _partial("live_runs_by_caller", "started_by", where="finished_at IS NULL"),
    _partial("live_runs", "id", where="finished_at IS NULL"),
    _partial("unsuccessful_runs", "id", where="outcome <> 'succeeded'"),
)

step_runs = Table(
    "step_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("record", Json),
)

requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),
    _required("run_id", Text),
    _required("version", Integer),
    _required("state", Text),
    _required("policy", Text),
    _required("fingerprint", Text),
    _required("intent", Json),
    _required("question", Json),
    _required("ballot", Json),
    Column("progress", Json),
    _required("created_at", Double),
    _required("expires_at", Double),
    Column("closed_at", Double),
    Column("seal", Text),
    Index("requests_by_run", "run_id", "version", unique=True),
    _partial("pending_requests_by_policy", "policy", "id", where="state = 'pending'"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    _required("request_id", Text),
    _required("address", Text),
    _required("personal", Boolean),
    _required("purpose", Text),
    _required("state", Text),
    _required("memo", Json),
    Column("problem", Json),
    _required("created_at", Double),
    Index("deliveries_by_request", "request_id"),
    _partial("failed_deliveries", "request_id", where="state = 'failed'"),
)

operations = Table(
    "operations",
    metadata,
    Column("id", Text, primary_key=True),
    _required("run_id", Text),
    _required("step", Text),
    _required("state", Text),
    _required("plan", Json),
    _required("intent_hash", Text),
    _required("tries", Json),
    Column("receipt", Json),
    Column("outcome", Json),
    _required("created_at", Double),
    Column("seal", Text),
    Index("operations_by_run", "run_id"),
)

cases = Table(
    "cases",
    metadata,
    Column("id", Text, primary_key=True),
    _required("run_id", Text),
    _required("state", Text),
    _required("kind", Text),
    _required("version", Integer),
    _required("history", Json),
    _required("opened_at", Double),
    Index("cases_by_state", "state", "opened_at"),
    Index("cases_by_run", "run_id"),
)

work = Table(
    "work",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    _required("lane", Text),
    _required("due_at", Double),  # while a worker owns the job, the end of its lease
    Column("owner", BigInteger),
    _required("attempts", Integer),
    Column("wanted_at", Double),  # set when the job is asked for again while it runs
    Index("work_by_due_time", "due_at"),
    _partial("work_by_owner", "owner", where="owner IS NOT NULL"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    _required("receiver", Text),
    _required("type", Text),
    _required("run_id", Text),
    _required("body", Text),
    _required("created_at", Double),
    Column("seal", Text),
)

nonces = Table(
    "nonces",
    metadata,
    Column("system", Text, primary_key=True),
    Column("nonce", Text, primary_key=True),
    _required("used_at", Double),
    Index("nonces_by_age", "used_at"),
)

windows = Table(
    "windows",
    metadata,
    Column("name", Text, primary_key=True),
    _required("times", Json),
)

delegations = Table(
    "delegations",
    metadata,
    Column("id", Text, primary_key=True),
    _required("grantor", Text),
    _required("delegate", Text),
    _required("policies", Json),
    _required("ends_at", Double),
    Column("seal", Text),
    Column("through_chat", Boolean),  # made after signing in with a chat account
    Index("delegations_by_end", "ends_at"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),  # of the cookie
    _required("person", Text),
    _required("method", Text),
    Column("account", Text),
    _required("credentials", Text),  # a digest of how the configuration knew the person
    Column("authenticated_at", Double),
    _required("address", Text),
    _required("browser", Text),
    _required("created_at", Double),
    _required("expires_at", Double),
    Column("seal", Text),
    Index("sessions_by_person", "person"),
)

sign_in_trips = Table(
    "sign_in_trips",
    metadata,
    Column("digest", Text, primary_key=True),  # of the cookie, the method and the state
    _required("way_back", Text),
    _required("again", Boolean),
    _required("began_at", Double),
    Index("sign_in_trips_by_age", "began_at"),
)

accounts = Table(
    "accounts",
    metadata,
    Column("address", Text, primary_key=True),
    _required("has_left", Boolean),
)

switches = Table(
    "switches",
    metadata,
    Column("name", Text, primary_key=True),
    _required("value", Text),
)

audit = Table(
    "audit",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    _required("kind", Text),
    Column("run_id", Text),
    _required("body", Text),
    _required("hash", Text),
    Index("audit_by_run", "run_id", "seq"),
)

audit_head = Table(
    "audit_head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("seq", BigInteger),
    _required("hash", Text),
)
