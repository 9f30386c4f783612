"""The TLS settings of a PostgreSQL connection.

The driver could make them, but it knows no `sslrootcert=system`, and fails where it may not look into the home folder.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nodgate_engine.postgres_url import PostgresUrl


def tls_context(url: PostgresUrl) -> ssl.SSLContext:
    """Reads the files afresh, so that a renewed certificate needs no restart."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["postgresql"])
    if url.parameters.get("ssl_min_protocol_version") == "TLSv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    if url.parameters.get("ssl_max_protocol_version") == "TLSv1.2":
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.check_hostname = url.sslmode == "verify-full"
    if url.sslmode == "prefer" or not _load_authorities(context, url):
        context.verify_mode = ssl.CERT_NONE
    if url.parameters.get("sslcertmode") != "disable":
        _load_own_certificate(context, url)
    return context


def _load_authorities(context: ssl.SSLContext, url: PostgresUrl) -> bool:
    """Returns whether there are any to check the server against."""
    authorities = _file(url, "sslrootcert", "root.crt")
    if not authorities:
        if url.sslmode != "require" or "sslcrl" in url.parameters:
            raise ConnectionError(
                "there is nothing to check the server's certificate against; "
                "set `sslrootcert` to your provider's CA file, or to `system` for a public authority"
            )
        return False
    with _reading("`sslrootcert`"):
        if authorities == "system":
            context.load_default_certs()
        else:
            context.load_verify_locations(authorities)
    if revoked := _file(url, "sslcrl", "root.crl"):
        with _reading("`sslcrl`"):
            context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    return True


def _load_own_certificate(context: ssl.SSLContext, url: PostgresUrl) -> None:
    if certificate := _file(url, "sslcert", "postgresql.crt"):
        key = _file(url, "sslkey", "postgresql.key")
        with _reading("`sslcert` or `sslkey` (with `sslpassword`, if it is encrypted)"):
            # Without a password, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(certificate, key, lambda: url.parameters.get("sslpassword", ""))


def _file(url: PostgresUrl, parameter: str, usual_name: str) -> str | None:
    """The file that is named, or else libpq's usual one. A home folder that is closed to us has none."""
    if named := url.parameters.get(parameter):
        return named
    try:
        usual = Path.home() / ".postgresql" / usual_name
        return str(usual) if usual.exists() else None
    except (OSError, RuntimeError):  # the latter for a user who has no home
        return None


@contextmanager
def _reading(parameter: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) and not isinstance(error, ssl.SSLError) else "not usable"
        raise ConnectionError(
            f"the file for {parameter} cannot be read ({cause}); give the full path of a readable PEM file"
        ) from None
