"""A real PgBouncer on loopback, in front of the tests' PostgreSQL. It also stands in for a server that speaks TLS."""

import asyncio
import os
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from tests.support import needs
from tests.support.ports import free_port
from tests.support.rig import eventually

PASSWORD = "hunter2-of-the-pooler"
PEM = serialization.Encoding.PEM


@dataclass
class PgBouncer:
    url: str
    """Ends in `?search_path=...`, so more parameters follow an `&`."""
    folder: Path
    """Anyone may read it. It has `server`, `client` and `stranger` as .crt and .key, and `revoked.crl`."""


@asynccontextmanager
async def pgbouncer(database, **settings):
    program, server, port = needs.pgbouncer(), URL(database), free_port()
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write_certificates(folder)
        (folder / "users").write_text(f'"gateway" "{PASSWORD}"\n')
        target = f"host={server.host} port={server.port or 5432} dbname={server.name} user={server.user}"
        if server.password:
            target += f" password='{server.password}'"
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "client_tls_cert_file": "server.crt",
            "client_tls_key_file": "server.key",
            "client_tls_ca_file": "client.crt",
            "default_pool_size": 40,
        } | settings
        lines = ["[databases]", f"gate = {target}", "[pgbouncer]", *(f"{key} = {to}" for key, to in settings.items())]
        (folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)
        user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        process = await asyncio.create_subprocess_exec(program, *user, "pgbouncer.ini", cwd=folder)
        try:
            await eventually(lambda: _is_listening(process, port))
            query = f"search_path={server.query['search_path']}"
            yield PgBouncer(f"postgresql://gateway:{PASSWORD}@127.0.0.1:{port}/gate?{query}", folder)
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


async def _is_listening(process, port):
    assert process.returncode is None, "PgBouncer did not start"
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True


def _write_certificates(folder):
    """Each signs itself, and bears the name `localhost` but not the address."""
    start, end = datetime.now(UTC) - timedelta(days=1), datetime.now(UTC) + timedelta(days=1)
    for serial, who in enumerate(("server", "client", "stranger"), 1):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string(f"CN={who}")
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), serial, start, end)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
            .sign(key, hashes.SHA256())
        )
        lock = serialization.NoEncryption()
        if who == "client":
            lock = serialization.BestAvailableEncryption(PASSWORD.encode())
        (folder / f"{who}.crt").write_bytes(certificate.public_bytes(PEM))
        (folder / f"{who}.key").write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock))
        if who == "server":
            entry = x509.RevokedCertificateBuilder(serial, start).build()
            revoked = x509.CertificateRevocationListBuilder(name, start, end).add_revoked_certificate(entry)
            (folder / "revoked.crl").write_bytes(revoked.sign(key, hashes.SHA256()).public_bytes(PEM))
