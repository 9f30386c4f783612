"""A company's network, on loopback: a private authority, servers with TLS, and a proxy that reaches them."""

import asyncio
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import ip_address

import aiohttp
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

_NAMES = ("slack", "files", "wecom", "robot", "gate", "other")


def _write_certificate(folder):
    """One that signs itself, and so is its own authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Tests")
    hosts = [x509.IPAddress(ip_address("127.0.0.1")), *(x509.DNSName(f"{each}.invalid") for each in _NAMES)]
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    certificate = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "authority.pem").write_bytes(certificate.public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.key").write_bytes(private)
    return folder / "authority.pem", folder / "server.key"


class Network(AsyncExitStack):
    def __init__(self, folder, monkeypatch):
        super().__init__()
        self._monkeypatch = monkeypatch
        self.authority, key = _write_certificate(folder)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(self.authority, key)
        self._ports = {}
        self.tunnels = []
        """The head of each CONNECT, by its host."""

    def trust(self):
        """As SSL_CERT_FILE does for a new process. aiohttp has read it already."""
        self._monkeypatch.setenv("SSL_CERT_FILE", str(self.authority))
        self._monkeypatch.setattr(aiohttp.connector, "_SSL_CONTEXT_VERIFIED", ssl.create_default_context())

    async def with_tls(self, url):
        """The address of the same server behind TLS."""
        plain = URL(url)
        port = await self._listen(partial(_relay, plain.port), self._tls)
        return str(plain.with_scheme("wss" if plain.scheme == "ws" else "https").with_port(port))

    async def outside(self, name, url):
        """The same, under a name that only the proxy knows."""
        front = URL(await self.with_tls(url))
        self._ports[f"{name}.invalid"] = front.port
        return str(front.with_host(f"{name}.invalid").with_port(None))

    async def use_proxy(self, scheme="http", login=""):
        port = await self._listen(self._tunnel, self._tls if scheme == "https" else None)
        self._monkeypatch.setenv("https_proxy", f"{scheme}://{login}127.0.0.1:{port}".removeprefix("://"))
        self._monkeypatch.setenv("no_proxy", "")

    @property
    def hosts(self):
        return {host for host, _ in self.tunnels}

    async def _tunnel(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        host = head.split()[1].rpartition(":")[0]
        self.tunnels.append((host, head))
        if host not in self._ports:
            writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await _relay(self._ports[host], reader, writer)

    async def _listen(self, handle, tls):
        tasks = []

        async def serve(reader, writer):
            try:
                with suppress(OSError, asyncio.IncompleteReadError):
                    await handle(reader, writer)
            finally:
                writer.transport.abort()

        async def stop():
            server.close()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        server = await asyncio.start_server(
            lambda *streams: tasks.append(asyncio.create_task(serve(*streams))), "127.0.0.1", 0, ssl=tls
        )
        self.push_async_callback(stop)
        return server.sockets[0].getsockname()[1]


async def _relay(port, reader, writer):
    async def copy(source, sink):
        with suppress(OSError):
            while chunk := await source.read(65536):
                sink.write(chunk)
                await sink.drain()
        sink.close()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
    finally:
        far_writer.transport.abort()
