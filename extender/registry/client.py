"""From a reference to its layers: index, manifest and config, from the first host and login that work."""

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from extender.registry.auth import Authenticator
from extender.registry.caches import Flights, Lru
from extender.registry.errors import Reason, RegistryError, status_error
from extender.registry.hosts import Endpoint, Hosts, Origin, host_of, origin_of
from extender.registry.keyring import Credential
from extender.registry.logins import Logins
from extender.registry.transport import Reply, Transport
from ldls.images import manifest
from ldls.images.layers import Layer, key_of
from ldls.images.platforms import Platform
from ldls.images.reference import DIGEST_PATTERN, Reference

CACHED_DOCUMENT_BYTES = 8 * 2**20
MAX_INDEX_DEPTH = 3
MAX_LOGINS_TRIED = 8
FIRST_PAUSE_S = 5.0  # after a 429 that gives no Retry-After; it doubles with each further one
MAX_PAUSE_S = 900.0


class ResolvedImage(NamedTuple):
    digest: str  # what the reference names: an index or a manifest
    digests: tuple[int, ...]  # keys of that digest and of each one down to the platform's manifest
    layers: tuple[Layer, ...]
    blobs: tuple[str, ...] = ()  # the layers' whole digests, from a client with `keep_blobs`
    built: bool = True  # False if its index has no entry for the platform


class _Source(NamedTuple):
    endpoint: Endpoint
    credential: Credential | None


class _Pause(NamedTuple):
    until_s: float
    length_s: float


class Client:
    def __init__(
        self, hosts: Hosts, logins: Sequence[Logins], clock: Callable[[], float], *, keep_blobs: bool = False
    ) -> None:
        self._hosts, self._logins, self._clock, self._keep_blobs = hosts, logins, clock, keep_blobs
        self._transport = Transport(hosts, clock)
        self._authenticator = Authenticator(self._transport, clock)
        # By digest, and checked against it, so one registry cannot plant a document for another.
        self._documents: Lru[str, bytes] = Lru(CACHED_DOCUMENT_BYTES, lambda body: 256 + len(body))
        self._requests: Flights[tuple[_Source, str, str, str], Reply] = Flights()
        # By login too, since registries limit each account apart.
        self._pauses: Lru[tuple[Origin, Credential | None], _Pause] = Lru(1024)

    async def resolve(
        self, reference: Reference, platform: Platform, known: ResolvedImage | None, secrets: Sequence[str]
    ) -> ResolvedImage:
        """Returns `known` itself if the reference still names it. One from a node has only `digests`."""
        errors: list[RegistryError] = []
        for endpoint in self._hosts.endpoints(reference):
            try:
                return await self._try_logins(endpoint, reference, platform, known, secrets)
            except manifest.ManifestError as error:
                errors.append(RegistryError(Reason.INVALID, f"{host_of(endpoint.url)}: {error}"))
            except RegistryError as error:
                errors.append(error)
        reason = min((error.reason for error in errors), key=list(Reason).index)
        raise RegistryError(reason, "; ".join(dict.fromkeys(map(str, errors))))

    async def close(self) -> None:
        await self._requests.cancel()
        await self._authenticator.close()
        await self._transport.close()

    async def _try_logins(
        self,
        endpoint: Endpoint,
        reference: Reference,
        platform: Platform,
        known: ResolvedImage | None,
        secrets: Sequence[str],
    ) -> ResolvedImage:
        denials: dict[Reason, RegistryError] = {}
        for credential in await self._credentials(endpoint, secrets):
            try:
                return await self._resolve_at(_Source(endpoint, credential), reference, platform, known)
            except RegistryError as error:
                # Some registries hide a private repository behind 404, so that too calls for the next login.
                if error.reason not in (Reason.UNAUTHORIZED, Reason.NOT_FOUND):
                    raise
                denials.setdefault(error.reason, error)
        raise denials.get(Reason.NOT_FOUND) or denials[Reason.UNAUTHORIZED]

    async def _credentials(self, endpoint: Endpoint, secrets: Sequence[str]) -> list[Credential | None]:
        """Those filed under this host, never the mirrored registry's. Last none, for public images."""
        found: list[Credential | None] = []
        for logins in self._logins:
            found += await logins.matching(endpoint.filed_under, endpoint.repository, secrets)
        return list(dict.fromkeys([*found[:MAX_LOGINS_TRIED], self._hosts.login_for(endpoint), None]))

    async def _resolve_at(
        self, source: _Source, reference: Reference, platform: Platform, known: ResolvedImage | None
    ) -> ResolvedImage:
        # HEAD is free of Docker Hub's pull limit, but for a tag never seen it would only add a round trip.
        digest = reference.digest or (await self._head(source, reference.tag) if known else "")
        if digest:
            body = None
        else:
            body = (await self._request(source, "GET", "manifests", reference.tag)).body
            digest = "sha256:" + hashlib.sha256(body).hexdigest()
            self._documents.put(digest, body)
        if known and known.digest == digest:
            return known
        if known and not known.digest and key_of(digest) in known.digests:
            return known._replace(digest=digest)
        digests = [digest]
        document = manifest.decode(
            await self._document(source, "manifests", digest) if body is None else body
        )
        while isinstance(document, manifest.Index):
            if not (entries := document.matching(platform)):
                return ResolvedImage(digest, (), (), built=False)
            if len(digests) > MAX_INDEX_DEPTH:
                raise manifest.ManifestError(f"the image's indexes are nested over {MAX_INDEX_DEPTH} deep")
            digests.append(entries[0].digest)
            document = manifest.decode(await self._document(source, "manifests", digests[-1]))
        config = manifest.decode_config(await self._document(source, "blobs", document.config.digest))
        layers = manifest.image_layers(document, config)
        blobs = tuple(layer.digest for layer in document.layers) if self._keep_blobs else ()
        return ResolvedImage(digest, tuple(map(key_of, digests)), layers, blobs)

    async def _head(self, source: _Source, tag: str) -> str:
        """The tag's digest, or nothing where this registry tells it only by GET."""
        try:
            reply = await self._request(source, "HEAD", "manifests", tag)
        except RegistryError as error:
            if error.reason != Reason.INVALID:
                raise
            return ""
        digest = reply.headers.get("Docker-Content-Digest", "")
        return digest if re.fullmatch(DIGEST_PATTERN, digest) else ""

    async def _document(self, source: _Source, kind: str, digest: str) -> bytes:
        if (body := self._documents.touch(digest)) is None:
            body = (await self._request(source, "GET", kind, digest)).body
            algorithm, _, expected = digest.partition(":")
            if hashlib.new(algorithm, body).hexdigest() != expected:
                raise manifest.ManifestError(f"the content of {digest} does not match that digest")
            self._documents.put(digest, body)
        return body

    async def _request(self, source: _Source, method: str, kind: str, name: str) -> Reply:
        """Lookups of one image for two platforms share their first request."""
        key = source, method, kind, name
        return await self._requests.join(key, lambda: self._request_unless_paused(*key))

    async def _request_unless_paused(self, source: _Source, method: str, kind: str, name: str) -> Reply:
        endpoint, credential = source
        account = origin_of(endpoint.url), credential
        pause = self._pauses.get(account)
        if pause and self._clock() < pause.until_s:
            raise status_error(host_of(endpoint.url), 429)
        reply = await self._authenticator.send(
            method,
            endpoint.locate(kind, name),
            endpoint=endpoint,
            credential=credential,
            limit_bytes=manifest.MAX_CONFIG_BYTES if kind == "blobs" else manifest.MAX_MANIFEST_BYTES,
        )
        if reply.status == 429:
            length_s = _retry_after_s(reply) or (2 * pause.length_s if pause else FIRST_PAUSE_S)
            length_s = min(length_s, MAX_PAUSE_S)
            self._pauses.put(account, _Pause(self._clock() + length_s, length_s))
        elif pause and (method, kind) == ("GET", "manifests") and self._pauses.get(account) is pause:
            self._pauses.discard(account)
        if reply.status != 200:
            raise status_error(host_of(reply.url), reply.status)
        return reply


def _retry_after_s(reply: Reply) -> float:
    text = reply.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        return max(
            0.0, float(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
        )
    return 0.0
