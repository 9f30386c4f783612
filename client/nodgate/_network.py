"""The way out of this machine, for the client and the gateway: which proxy a call takes, and why a call failed.

The libraries' own readings of the environment are not used. They disagree, and some also send a login from `.netrc`.
"""

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

_OPENS_AS = {"ws": "http", "wss": "https"}


class UnusableProxy(OSError):
    """Nothing was sent, as going round the proxy is not what was asked for."""


def is_this_machine(host: str | None) -> bool:
    """Whether the host is loopback, in any spelling.

    Such a host must be reached directly: a proxy would take it to mean its own machine, and would see the key.
    """
    import ipaddress
    import socket

    name = (host or "").lower().rstrip(".")
    try:
        # Unlike `ipaddress`, `inet_aton` reads short forms such as 127.1, as a connection does.
        address = ipaddress.ip_address(name if ":" in name else socket.inet_aton(name))
    except (OSError, ValueError):
        return name.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def proxy_for(url: "URL") -> "URL | None":
    """The proxy that the environment names for this address, with its login if it has one. Raises UnusableProxy."""
    from urllib.request import getproxies, proxy_bypass

    from yarl import URL

    if is_this_machine(url.host):
        return None
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else _OPENS_AS.get(url.scheme, url.scheme)
    setting = proxies.get(scheme, "").strip()
    if not setting or proxy_bypass(f"{url.raw_host}:{url.port}"):
        return None
    try:
        proxy = URL(setting if "://" in setting else f"http://{setting}")
    except ValueError:
        proxy = URL()
    # An unencoded `/`, `?` or `#` in the password would make the login pass for the host, which errors name.
    is_login_cut = "@" in proxy.raw_path_qs + proxy.raw_fragment
    if proxy.scheme not in ("http", "https") or not proxy.host or is_login_cut:
        # The setting is not quoted, as it may hold a password.
        fix = "set it to http://HOST:PORT or https://HOST:PORT, with any login percent-encoded"
        raise UnusableProxy(f"{scheme.upper()}_PROXY is not usable; {fix}")
    return proxy


async def through_proxy(
    request: "aiohttp.ClientRequest", send: "aiohttp.ClientHandlerType"
) -> "aiohttp.ClientResponse":
    """An aiohttp middleware. The proxy's login is kept out of its address, which errors quote."""
    from base64 import b64encode

    import aiohttp
    from multidict import CIMultiDict

    try:
        proxy = proxy_for(request.url)
    except UnusableProxy as error:
        raise aiohttp.ClientProxyConnectionError(request.connection_key, error) from error
    if proxy is None:
        return await send(request)
    request.proxy = proxy.origin()
    if proxy.user or proxy.password:
        login = b64encode(f"{proxy.user or ''}:{proxy.password or ''}".encode()).decode()
        header = {"Proxy-Authorization": f"Basic {login}"}
        if request.is_ssl():  # its own headers go through the tunnel, to the other end
            request.proxy_headers = CIMultiDict(header)
        else:
            request.headers.update(header)
    return await send(request)


def cause_of(error: BaseException) -> str:
    """Why a call failed, in words that are safe to show. An error's own may quote an address, and a secret in it."""
    return setup_fault(error) or type(error).__name__


def setup_fault(error: BaseException) -> str | None:
    """The cause and its fix, if a certificate or the proxy stopped the call before it was sent."""
    import ssl

    chain = list(_chain(error))
    for each in chain:
        if isinstance(each, UnusableProxy):
            return str(each)
        if isinstance(each, ssl.SSLCertVerificationError):
            return _certificate_fault(getattr(each, "certificate_error", each), getattr(each, "host", None))
    if "aiohttp" not in sys.modules:  # then the error is none of its own, and it is slow to import
        return None
    import aiohttp

    for each in chain:
        if isinstance(each, aiohttp.ClientHttpProxyError):
            fix = "check the login in HTTPS_PROXY" if each.status == 407 else "let this host through it"
            return f"the proxy answered {each.status}; {fix}"
        if isinstance(each, aiohttp.ClientProxyConnectionError):
            return f"the proxy at {each.host}:{each.port} cannot be reached; check HTTPS_PROXY and HTTP_PROXY"
    return None


def _certificate_fault(error: BaseException, host: str | None) -> str:
    whose = f"the certificate of {host}" if host else "the certificate"
    reason = str(getattr(error, "verify_message", "not trusted")).rstrip(".")
    named = os.environ.get("SSL_CERT_FILE")
    if named and not (os.path.isfile(named) and os.access(named, os.R_OK)):  # noqa: PTH113 - OpenSSL passes over it
        return f"{whose} was refused: {reason}; SSL_CERT_FILE names no file that can be read"
    return f"{whose} was refused: {reason}; to trust a private authority, set SSL_CERT_FILE to its PEM file"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that led to it, since each library wraps the one below."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
