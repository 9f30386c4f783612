"""The engine has one boundary: services that take a principal and ask `authorize`."""

import ast
import inspect
from pathlib import Path
from unittest.mock import sentinel

import pytest

import nodgate_bot
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Forbidden, NotFound
from nodgate_engine.people import Actor
from nodgate_engine.services.core import Service
from nodgate_engine.services.database import Database


def commands_and_queries(engine):
    services = [each for each in vars(engine).values() if isinstance(each, Service)]
    for service in [*services, Database(engine.store)]:
        for name, method in inspect.getmembers(service, inspect.iscoroutinefunction):
            if not name.startswith("_"):
                yield f"{type(service).__name__}.{name}", method


async def is_refused(method, principal):
    """The other arguments are of no use, so a method that did anything before asking would fail in another way."""
    first, *others = inspect.signature(method).parameters
    assert first == "principal"
    try:
        await method(principal, **dict.fromkeys(others, sentinel.unusable))
    except (Forbidden, NotFound):  # whether something exists is not theirs to know
        return True
    return False


async def test_every_command_and_query_refuses_a_key_with_no_scope(lite):
    await lite.start()
    nobody = lite.engine.principal(Actor(principal="key:gone", via="api", credential="gone"))

    refused = {name: await is_refused(method, nobody) for name, method in commands_and_queries(lite.engine)}

    assert {"Requests.tap", "Admin.pause_writes", "Database.write_backup"} <= refused.keys()
    assert [name for name in refused if not refused[name]] == []


@pytest.mark.parametrize("service", ["Requests", "Delegations", "Runs", "DirectApprovals", "Cases", "Admin", "Audit"])
async def test_the_gateway_cannot_act_as_a_user_in_its_own_name(lite, service):
    await lite.start()
    methods = [method for name, method in commands_and_queries(lite.engine) if name.startswith(f"{service}.")]

    assert {await is_refused(method, GATEWAY) for method in methods} == {True}


async def test_an_admin_cannot_ask_what_only_the_gateway_may(lite):
    await lite.start(people={"cat": {"roles": ["admin"]}, "ann": {"slack": "U0ANN"}, "bob": {"slack": "U0BOB"}})
    admin = lite.engine.principal(Actor(principal="cat", via="console", credential="password"))

    assert await lite.engine.admin.switches(admin)
    assert await is_refused(lite.engine.sign_in.begin_session, admin)


def test_the_bot_never_reaches_for_the_store():
    """Imports are held by import-linter. This holds the way in that needs no import."""
    found = [
        f"{path.name}:{node.lineno}"
        for path in Path(nodgate_bot.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in ("store", "core", "handlers", "_core")
        if ast.unparse(node.value).endswith(("engine", "database", "opened"))
    ]

    assert found == []
