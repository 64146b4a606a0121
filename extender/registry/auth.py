"""Answers a registry's Basic and Bearer challenges (distribution, "Token Authentication Specification")."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from yarl import URL

from extender.registry.caches import Flights, Lru
from extender.registry.errors import Reason, RegistryError, status_error
from extender.registry.hosts import Endpoint, Origin, host_of, origin_of
from extender.registry.keyring import Credential
from extender.registry.transport import Reply, Transport, parse_url

DEFAULT_TOKEN_LIFETIME_S = 60.0
MAX_TOKEN_LIFETIME_S = 3600.0
TOKEN_MARGIN = 0.9  # of its lifetime, after which a token is replaced
MAX_TOKEN_REPLY_BYTES = 2**16
MAX_CHALLENGE_CHARS = 4096
CACHED_TOKEN_BYTES = 2 * 2**20
CACHED_CHALLENGES = 256

# A scheme, or a NAME=VALUE parameter (RFC 9110, section 11.6.1).
_PART = re.compile(r'([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*)))?')


class Challenge(NamedTuple):
    scheme: str
    realm: str = ""
    service: str = ""
    scope: str = ""


class _Token(NamedTuple):
    header: str
    expires_at_s: float


class _TokenReply(msgspec.Struct):
    token: str | None = None
    access_token: str | None = None
    expires_in: float | None = None


class _RateLimitedError(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


def parse_challenge(headers: Iterable[str]) -> Challenge | None:
    """The one to answer among WWW-Authenticate headers: Bearer before Basic."""
    schemes: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for part in _PART.finditer(", ".join(headers)[:MAX_CHALLENGE_CHARS]):
        if part[2] is None and part[3] is None:
            parameters = schemes.setdefault(part[1].lower(), {})
        else:
            parameters[part[1].lower()] = part[3] or re.sub(r"\\(.)", r"\1", part[2] or "")
    if (bearer := schemes.get("bearer")) and bearer.get("realm"):
        return Challenge("bearer", bearer["realm"], bearer.get("service", ""), bearer.get("scope", ""))
    return Challenge("basic") if "basic" in schemes else None


class Authenticator:
    def __init__(self, transport: Transport, clock: Callable[[], float]) -> None:
        self._transport, self._clock = transport, clock
        self._challenges: Lru[Origin, Challenge] = Lru(CACHED_CHALLENGES)
        self._tokens: Lru[tuple[Endpoint, Credential | None], _Token] = Lru(
            CACHED_TOKEN_BYTES, lambda token: 1024 + len(token.header)
        )
        self._fetches: Flights[tuple[Endpoint, Credential | None, Challenge], _Token] = Flights()

    async def send(
        self, method: str, url: URL, *, endpoint: Endpoint, credential: Credential | None, limit_bytes: int
    ) -> Reply:
        """A 429 from the token service comes back as the reply, so the caller backs off from both alike."""
        try:
            return await self._send(method, url, endpoint, credential, limit_bytes)
        except _RateLimitedError as error:
            return error.reply

    async def close(self) -> None:
        await self._fetches.cancel()

    async def _send(
        self, method: str, url: URL, endpoint: Endpoint, credential: Credential | None, limit_bytes: int
    ) -> Reply:
        header = await self._header_in_advance(endpoint, credential)
        reply = await self._transport.send(
            method, url, endpoint=endpoint, limit_bytes=limit_bytes, authorization=header
        )
        challenge = parse_challenge(reply.headers.getall("WWW-Authenticate", ()))
        if reply.status != 401 or challenge is None:
            return reply
        if origin_of(reply.url) == origin_of(endpoint.url):
            self._challenges.put(origin_of(endpoint.url), challenge._replace(scope=""))
            answer = await self._answer(challenge, endpoint, credential)
        elif challenge.scheme == "bearer":  # a host that we were redirected to gets no credential
            answer = (await self._fetch_token(challenge, endpoint, None)).header
        else:
            return reply
        if not answer or (answer == header and challenge.scheme == "basic"):
            return reply
        return await self._transport.send(
            method, reply.url, endpoint=endpoint, limit_bytes=limit_bytes, authorization=answer
        )

    async def _header_in_advance(self, endpoint: Endpoint, credential: Credential | None) -> str:
        """Answers the challenge that this host gave last time, which saves a round trip."""
        if (token := self._tokens.touch((endpoint, credential))) and self._clock() < token.expires_at_s:
            return token.header
        if (challenge := self._challenges.touch(origin_of(endpoint.url))) is None:
            return ""
        try:
            return await self._answer(challenge, endpoint, credential)
        except RegistryError:
            return ""  # the realm may have moved, or differ between repositories

    async def _answer(self, challenge: Challenge, endpoint: Endpoint, credential: Credential | None) -> str:
        if challenge.scheme == "basic":
            return _basic(credential)
        if credential and credential.registry_token:
            return f"Bearer {credential.registry_token}"
        token = await self._fetches.join(
            (endpoint, credential, challenge), lambda: self._fetch_token(challenge, endpoint, credential)
        )
        self._tokens.put((endpoint, credential), token)
        return token.header

    async def _fetch_token(
        self, challenge: Challenge, endpoint: Endpoint, credential: Credential | None
    ) -> _Token:
        realm = parse_url(challenge.realm, base=endpoint.url)
        fields = {"scope": challenge.scope or f"repository:{endpoint.repository}:pull"}
        if challenge.service:
            fields["service"] = challenge.service
        form = None
        if credential and credential.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": credential.identity_token}
            form = fields | grant | {"client_id": "ldls"}
        reply = await self._transport.send(
            "POST" if form else "GET",
            realm if form else realm.update_query(fields),
            endpoint=endpoint,
            limit_bytes=MAX_TOKEN_REPLY_BYTES,
            authorization="" if form else _basic(credential),
            form=form,
        )
        return self._token_from(reply)

    def _token_from(self, reply: Reply) -> _Token:
        host = host_of(reply.url)
        if reply.status == 429:
            raise _RateLimitedError(reply)
        if reply.status != 200:
            # OAuth reports a bad grant as 400.
            raise status_error(host, 401 if reply.status == 400 else reply.status)
        try:
            granted = msgspec.json.decode(reply.body, type=_TokenReply, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            granted = _TokenReply()
        if not (token := granted.token or granted.access_token):
            raise RegistryError(Reason.INVALID, f"{host} answered a token request with no token")
        lifetime_s = min(MAX_TOKEN_LIFETIME_S, granted.expires_in or DEFAULT_TOKEN_LIFETIME_S)
        return _Token(f"Bearer {token}", self._clock() + TOKEN_MARGIN * lifetime_s)


def _basic(credential: Credential | None) -> str:
    if credential is None or not (credential.username or credential.password):
        return ""
    return "Basic " + base64.b64encode(f"{credential.username}:{credential.password}".encode()).decode()
