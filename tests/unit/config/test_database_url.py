"""Which PostgreSQL URLs are taken, and how the others are refused."""

import pytest

from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_engine.errors import Invalid
from nodgate_engine.postgres_url import read_postgres_url
from nodgate_engine.workflow.document import BadFile

SECRET = "hunter2hunter2"
BASE = f"postgresql://ann:{SECRET}@127.0.0.1/gate"


@pytest.fixture
def load(tmp_path):
    def load(url):
        text = f"policies: {{default: {{approvers: ['slack:U0ANN']}}}}\ndatabase: '{url}'\n"
        (tmp_path / "nodgate.yml").write_text(text)
        return load_config(tmp_path / "nodgate.yml", {})

    return load


@pytest.mark.parametrize(
    ("url", "says"),
    [
        (f"{BASE}?sslmode=require&channel_binding=require", "`channel_binding` cannot be `require`"),
        (f"{BASE}?gssencmode=require", "`gssencmode` cannot be `require`"),
        (f"{BASE}?require_auth=scram-sha-256", "`require_auth` is not supported"),
        (f"{BASE}?requirepeer=postgres", "`requirepeer` is not supported"),
        (f"{BASE}?service=gate", "`service` is not supported"),
        (f"{BASE}?pgbouncer=true", "session mode"),
        (f"{BASE}?sslcertmode=require", "`sslcertmode` has a value"),
        (f"{BASE}?target_session_attrs=standby", "`target_session_attrs` has a value"),
        (f"{BASE}?sslmode={SECRET}", "`sslmode` has a value"),
        (f"{BASE}?sslmode=", "`sslmode` has a value"),
        (f"{BASE}?sslMode=require", "did you mean `sslmode`"),
        (f"{BASE}?work_mem=5MB", "`options=-cwork_mem%3DVALUE`"),
        (f"{BASE}?sslmode=require&sslmode=disable", "`sslmode` is given twice"),
        (f"{BASE}?sslmode=disable&sslrootcert=system", "`sslrootcert` asks for TLS"),
        (f"{BASE}?connect_timeout={SECRET}", "`connect_timeout` is not a whole number"),
        (f"{BASE}?options=--lock-timeout%3D0", "sets `lock_timeout` itself"),
        (f"{BASE}?host=/run/postgresql", "`host` is given both"),
        (f"{BASE}?port=5432x", "`port` is not a number"),
        (f"{BASE}?application_name=a#b&sslmode=require", "percent-encode"),
        (f"{BASE}?application_name=a%00b", "percent-encode"),
        ("postgresql://127.0.0.1:99999/gate", "`port` is not a number"),
        (f"postgresql://127.0.0.1/gate?password=a&{SECRET}=b", "percent-encode the password"),
        (f"postgresql://ann:a@b?{SECRET}=c@127.0.0.1/gate", "percent-encode the password"),
        ("postgresql://127.0.0.1:5432/gate?port=6432", "`port` is given both"),
        (f"postgresql://ann:12?{SECRET}=b@127.0.0.1/gate", "percent-encode the password"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_its_line_without_the_password(load, url, says):
    with pytest.raises(BadFile) as caught:
        load(url)
    (fault,) = caught.value.faults
    assert fault.line == 2
    assert says in fault.message
    assert SECRET not in fault.message


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("", "prefer"),
        ("sslmode=allow", "prefer"),
        ("ssl=true", "require"),
        ("requiressl=1", "require"),
        ("sslnegotiation=direct", "require"),
        ("sslmode=prefer&sslrootcert=/ca.pem", "require"),
        ("sslmode=verify-ca&sslrootcert=system", "verify-full"),
    ],
)
def test_the_strictest_demand_for_tls_wins(query, mode):
    assert read_postgres_url(f"{BASE}?{query}").sslmode == mode


def test_a_variable_counts_where_the_url_is_silent(monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    assert [read_postgres_url(url).sslmode for url in (BASE, f"{BASE}?sslmode=require")] == ["verify-full", "require"]


def test_a_blank_file_name_does_not_hide_the_variables_authority(monkeypatch):
    monkeypatch.setenv("PGSSLROOTCERT", "/ca.pem")
    assert read_postgres_url(f"{BASE}?sslmode=require&sslrootcert=").parameters["sslrootcert"] == "/ca.pem"


@pytest.mark.parametrize("query", ["host=127.0.0.1&port=5432", "user=ann%40corp", "dbname=gate", "password="])
def test_a_repeat_that_agrees_with_the_address_changes_nothing(query):
    address = f"postgresql://ann%40corp:{SECRET}@127.0.0.1:5432/gate"
    repeated = read_postgres_url(f"{address}?{query}")
    assert (repeated.for_driver, repeated.ports) == (read_postgres_url(address).for_driver, None)


def test_a_variable_that_cannot_be_honoured_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(Invalid, match="PGCHANNELBINDING cannot be `require`"):
        read_postgres_url(BASE)


def test_options_that_are_no_settings_stay_in_the_first_message():
    url = read_postgres_url(rf"{BASE}?options=endpoint%3Dep-1%20-c%20search_path%3Da,\%20b%20--work-mem%3D5MB")
    assert url.at_start == {"application_name": "nodgate", "options": "endpoint=ep-1"}
    assert url.settings == {"search_path": "a, b", "work_mem": "5MB"}


@pytest.mark.parametrize(
    "address", ["127.0.0.1:1,127.0.0.2:2/gate", "[::1]:2/gate", "[::1]/gate?port=6432", "/gate?host=/run/postgresql"]
)
def test_each_form_of_address_is_taken(load, address):
    url = f"postgres://ann@{address}"
    assert load(url).database.get_secret_value() == url


def test_the_password_of_a_key_is_masked(load):
    redactor = Redactor(load(f"postgresql://127.0.0.1/gate?sslpassword={SECRET}"))
    assert SECRET not in redactor.within(f"it is {SECRET}")
