"""What a PostgreSQL URL's parameters do to a real connection."""

import os
import socket
import traceback
from contextlib import contextmanager

import pytest

from nodgate_engine.postgres_url import read_postgres_url
from nodgate_engine.store.postgres_connections import Connections
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.pgbouncer import PASSWORD, pgbouncer

pytestmark = on_postgres

NOBODY = 65534


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    (folder / ".postgresql").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
async def server(database):
    """Takes connections with TLS and without."""
    async with pgbouncer(database, client_tls_sslmode="allow") as server:
        yield server


def url_of(server, parameters, host="localhost"):
    return f"{server.url.replace('127.0.0.1', host)}&{parameters.format(server.folder)}"


async def connect(url):
    return await Connections(read_postgres_url(url)).open({})


async def tls_version(url):
    session = await connect(url)
    tls = session._transport.get_extra_info("ssl_object")
    version = tls and tls.version()
    await session.close()
    return version


async def refusal(url):
    with pytest.raises(ConnectionError) as caught:
        await tls_version(url)
    shown = traceback.format_exception(caught.value)
    assert PASSWORD not in "".join(shown)
    return str(caught.value)


@pytest.mark.parametrize(
    ("parameters", "version"),
    [
        ("channel_binding=prefer&gssencmode=disable&connect_timeout=0&target_session_attrs=read-write", "TLSv1.3"),
        ("sslmode=disable", None),
        ("sslmode=require&ssl_max_protocol_version=TLSv1.2", "TLSv1.2"),
        ("sslmode=verify-full&sslrootcert={}/server.crt", "TLSv1.3"),
    ],
)
async def test_a_providers_parameters_are_taken(server, parameters, version):
    assert await tls_version(url_of(server, parameters)) == version


async def test_verify_ca_does_not_check_the_name(server):
    assert await tls_version(url_of(server, "sslmode=verify-ca&sslrootcert={}/server.crt", "127.0.0.1"))


@pytest.mark.parametrize(
    ("parameters", "says"),
    [
        ("sslmode=verify-full&sslrootcert={}/server.crt", "mismatch"),
        ("sslmode=require&sslrootcert={}/stranger.crt", "not trusted"),
        ("sslrootcert={}/stranger.crt", "not trusted"),
        ("sslrootcert=system", "SSL_CERT_FILE"),
        ("sslrootcert={0}/server.crt&sslcrl={0}/revoked.crl", "revoked"),
        ("sslmode=verify-ca", "set `sslrootcert`"),
        ("sslcrl={}/revoked.crl", "set `sslrootcert`"),
        ("sslrootcert={}/absent.crt", "`sslrootcert` cannot be read (No such file"),
        ("sslcert={0}/client.crt&sslkey={0}/client.key", "`sslpassword`"),
        ("options=-cno_such_thing%3D1", "`no_such_thing`"),
        (f"statement_timeout={PASSWORD}", "`statement_timeout`"),
        ("keepalives_count=99999", "`keepalives_count`"),
    ],
)
async def test_a_demand_that_is_not_met_stops_the_connection(server, parameters, says):
    assert says in await refusal(url_of(server, parameters, "127.0.0.1"))


async def test_the_systems_authorities_vouch_only_for_the_right_name(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.folder / "server.crt"))
    assert await tls_version(url_of(server, "sslrootcert=system"))
    assert "mismatch" in await refusal(url_of(server, "sslmode=require&sslrootcert=system", "127.0.0.1"))


async def test_the_authority_in_the_home_folder_is_checked(server, home):
    (home / ".postgresql/root.crt").write_bytes((server.folder / "stranger.crt").read_bytes())
    assert "not trusted" in await refusal(url_of(server, "sslmode=require"))


async def test_only_prefer_goes_on_without_tls(database):
    async with pgbouncer(database) as plain:
        assert await tls_version(plain.url) is None
        assert "offers no TLS" in await refusal(f"{plain.url}&sslmode=require")


async def test_the_lowest_version_of_tls_is_kept(database):
    async with pgbouncer(database, client_tls_sslmode="allow", client_tls_protocols="tlsv1.2") as old:
        assert await tls_version(f"{old.url}&sslmode=require") == "TLSv1.2"
        with pytest.raises(OSError):
            await tls_version(f"{old.url}&sslmode=require&ssl_min_protocol_version=TLSv1.3")


async def test_a_client_certificate_with_an_encrypted_key_is_presented(database):
    async with pgbouncer(database, client_tls_sslmode="verify-full") as strict:
        own = "sslmode=require&sslcert={0}/client.crt&sslkey={0}/client.key&sslpassword=" + PASSWORD
        assert await tls_version(url_of(strict, own))


@contextmanager
def closed(folder):
    """As under systemd's ProtectHome. Root may read anything, so it becomes someone else."""
    user = os.geteuid()
    folder.chmod(0)
    os.seteuid(user or NOBODY)
    try:
        with pytest.raises(PermissionError):
            (folder / ".postgresql").stat()
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o700)


@pytest.mark.parametrize("parameters", ["sslmode=prefer", "sslmode=require", "sslrootcert={}/server.crt"])
async def test_an_unreadable_home_folder_does_not_stop_tls(server, home, parameters):
    url = url_of(server, parameters)
    await tls_version(url)  # imports what it needs, while it may
    with closed(home):
        assert await tls_version(url) == "TLSv1.3"


async def test_keepalives_reach_the_socket(server):
    session = await connect(url_of(server, "keepalives=1&keepalives_interval=7&keepalives_count=4"))
    link = session._transport.get_extra_info("socket")
    is_on = link.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    found = [link.getsockopt(socket.IPPROTO_TCP, each) for each in (socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)]
    await session.close()
    assert is_on
    assert found == [7, 4]


async def test_the_settings_in_options_pass_a_pooler(server):
    session = await connect(url_of(server, "options=-c%20work_mem%3D5MB&application_name=gate"))
    found = tuple(await session.fetchrow("SELECT current_setting('work_mem'), current_setting('application_name')"))
    await session.close()
    assert found == ("5MB", "gate")


async def test_an_empty_host_in_a_list_is_no_raw_error(server):
    assert "hosts or ports" in await refusal(server.url.replace("/gate?", ",/gate?"))
