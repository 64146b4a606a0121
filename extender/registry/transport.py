"""HTTP to hosts that we do not trust: every hop guarded, every body bounded, no credential passed on."""

import ssl
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from extender.registry import guard
from extender.registry.caches import Lru
from extender.registry.errors import Reason, RegistryError
from extender.registry.hosts import Endpoint, Hosts, Origin, host_of, origin_of
from ldls.images.manifest import MEDIA_TYPES

CONNECT_TIMEOUT_S = 4.0
REQUEST_TIMEOUT_S = 10.0
DOWN_PAUSE_S = 5.0  # so that a dead mirror does not cost every lookup a timeout
KEEP_ALIVE_S = 55.0  # saves a cold lookup its handshakes; under the usual 60 s of load balancers
MAX_CONNECTIONS_PER_HOST = 16
MAX_REDIRECTS = 5
MAX_BUFFERED_BYTES = 32 * 2**20  # over all replies in progress
MAX_ERROR_BODY_BYTES = 2**16

_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {
    "Accept": ", ".join((*MEDIA_TYPES, "*/*")),
    "Accept-Encoding": "identity",
    "User-Agent": "ldls",
}


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    url: URL  # after redirects
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes  # empty unless the status is 200


class Transport:
    def __init__(self, hosts: Hosts, clock: Callable[[], float]) -> None:
        self._hosts, self._clock = hosts, clock
        self._proxies = urllib.request.getproxies_environment()
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._down: Lru[Origin, tuple[float, str]] = Lru(1024)
        self._buffered_bytes = 0

    async def send(
        self,
        method: str,
        url: URL,
        *,
        endpoint: Endpoint,
        limit_bytes: int,
        authorization: str = "",
        form: Mapping[str, str] | None = None,
    ) -> Reply:
        """`url` is the endpoint's own, or one that the endpoint sent us to."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._send_once(method, url, endpoint, limit_bytes, authorization, form)
            # A form holds a credential, so it goes nowhere else.
            if reply.status not in _REDIRECTS or "Location" not in reply.headers or form:
                return reply
            url = parse_url(reply.headers["Location"], base=url)
            if origin_of(url) != origin_of(reply.url):
                authorization = ""
        raise RegistryError(Reason.INVALID, f"{host_of(endpoint.url)} redirected over {MAX_REDIRECTS} times")

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _send_once(
        self,
        method: str,
        url: URL,
        endpoint: Endpoint,
        limit_bytes: int,
        authorization: str,
        form: Mapping[str, str] | None,
    ) -> Reply:
        host, origin = host_of(url), origin_of(url)
        trusted = self._admit(url, endpoint)
        if (down := self._down.get(origin)) and self._clock() < down[0]:
            raise RegistryError(Reason.UNREACHABLE, down[1])
        proxy = self._proxy_for(url)
        try:
            async with self._session(guarded=not (trusted or proxy)).request(
                method,
                url,
                headers={"Authorization": authorization} if authorization else None,
                data=form,
                allow_redirects=False,
                ssl=self._hosts.tls_for(endpoint),
                proxy=proxy,
            ) as response:
                return Reply(url, response.status, response.headers, await self._read(response, limit_bytes))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            if isinstance(getattr(error, "os_error", None), guard.LocalAddressError):
                raise _local_address_error(host) from None
            message = f"cannot connect to {host}: {_cause(error)}"
            self._down.put(origin, (self._clock() + DOWN_PAUSE_S, message))
            raise RegistryError(Reason.UNREACHABLE, message) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise RegistryError(Reason.UNREACHABLE, f"no answer from {host}: {_cause(error)}") from None

    def _admit(self, url: URL, endpoint: Endpoint) -> bool:
        """Refuses what the URL alone rules out. True if its address needs no further check."""
        if self._hosts.is_listed(url):
            return True
        if endpoint.chosen_by_user and origin_of(url) == origin_of(endpoint.url):
            return True
        if guard.is_local_name(url.host or ""):
            raise _local_address_error(host_of(url))
        if url.scheme == "http" and endpoint.url.scheme == "https":
            fix = "if that is intended, list it with --registry-plain-http"
            raise RegistryError(Reason.REFUSED, f"sent from HTTPS to plain HTTP at {host_of(url)}; {fix}")
        return False

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme)
        if not proxy or guard.is_local_name(url.host or ""):
            return None
        if bypasses_proxy(url, self._proxies.get("no", "")):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def _session(self, *, guarded: bool) -> aiohttp.ClientSession:
        # Two pools, so that a connection opened for a listed host is never reused for another.
        if guarded not in self._sessions:
            self._sessions[guarded] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,  # the resolver bounds lookups, and slow hosts must not starve the others
                    limit_per_host=MAX_CONNECTIONS_PER_HOST,
                    keepalive_timeout=KEEP_ALIVE_S,
                    socket_factory=guard.guarded_socket if guarded else None,
                ),
                timeout=aiohttp.ClientTimeout(total=REQUEST_TIMEOUT_S, sock_connect=CONNECT_TIMEOUT_S),
                headers=_HEADERS,
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
            )
        return self._sessions[guarded]

    async def _read(self, response: aiohttp.ClientResponse, limit_bytes: int) -> bytes:
        if response.status != 200:
            await response.content.read(MAX_ERROR_BODY_BYTES)  # a drained connection can be used again
            return b""
        host, body = host_of(response.url), bytearray()
        too_long = f"{host} sent a reply over the limit of {limit_bytes} bytes"
        if (response.content_length or 0) > limit_bytes:
            raise RegistryError(Reason.INVALID, too_long)
        try:
            async for chunk in response.content.iter_any():
                body += chunk
                self._buffered_bytes += len(chunk)
                if len(body) > limit_bytes:
                    raise RegistryError(Reason.INVALID, too_long)
                # Replies of ordinary size pass even while others use up the allowance.
                if self._buffered_bytes > MAX_BUFFERED_BYTES and len(body) > MAX_ERROR_BODY_BYTES:
                    raise RegistryError(
                        Reason.UNREACHABLE, f"too many large replies at once, one from {host}"
                    )
            return bytes(body)
        finally:
            self._buffered_bytes -= len(body)


def parse_url(text: str, *, base: URL) -> URL:
    """A redirect target or token realm. Its bytes are kept as they are: signed URLs depend on them."""
    try:
        url = base.join(URL(text, encoded=True))
        if (
            url.scheme in ("http", "https")
            and url.host
            and url.port
            and text.isascii()
            and text.isprintable()
        ):
            return url.with_user(None).with_host(url.host)
    except ValueError:
        pass
    raise RegistryError(Reason.INVALID, f"{host_of(base)} sent us to a malformed URL")


def _local_address_error(host: str) -> RegistryError:
    fix = "if it is your registry, list it with --registry-allow-local or --registry-plain-http"
    return RegistryError(Reason.REFUSED, f"{host} is a loopback, link-local or metadata address; {fix}")


def _cause(error: Exception) -> str:
    """Never the error's own text, which may quote a URL or a header."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        problem = getattr(error.certificate_error, "verify_message", "not trusted")
        return f"certificate: {problem}; a private CA goes in --registry-ca"
    if isinstance(error, ssl.SSLError):
        return "TLS failed; if it speaks plain HTTP, list it with --registry-plain-http"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, aiohttp.ClientConnectorError):
        return error.strerror or type(error.os_error).__name__
    return type(error).__name__


def bypasses_proxy(url: URL, no_proxy: str) -> bool:
    """NO_PROXY as containerd reads it, with CIDR ranges, which urllib does not know."""
    for entry in no_proxy.lower().replace(" ", "").split(","):
        with suppress(ValueError):
            if ip_address(url.host or "") in ip_network(entry, strict=False):
                return True
        suffix = "." + entry.lstrip("*.")
        names = (f".{url.host}", f".{url.host}:{url.port}")
        if entry == "*" or (entry and any(name.endswith(suffix) for name in names)):
            return True
    return False
