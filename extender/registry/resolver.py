"""What registries have said about each image, kept in memory and refreshed in the background."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.registry.caches import Flights, Lru
from extender.registry.client import Client, ResolvedImage
from extender.registry.errors import Reason, RegistryError
from ldls.images.platforms import Platform
from ldls.images.reference import Reference

__all__ = ["RegistryError", "RegistryStatus", "ResolvedImage", "Resolver"]

TAG_LIFETIME_S = 300.0
ALWAYS_LIFETIME_S = 5.0  # with imagePullPolicy: Always the kubelet follows a moved tag at once
LOOKUP_TIMEOUT_S = 20.0
FIRST_BACKOFF_S = 1.0
MAX_BACKOFF_S = {
    Reason.UNREACHABLE: 10.0,
    Reason.NOT_FOUND: 30.0,  # CI often creates the pod just before its push ends
    Reason.UNAUTHORIZED: 60.0,
    Reason.RATE_LIMITED: 60.0,  # the client also pauses the whole registry, for as long as it asks
    Reason.INVALID: 300.0,
    Reason.REFUSED: 300.0,
}
CACHED_LAYERS = 100_000  # about 5,000 images and 20 MiB
CACHED_FAILURES = 4096
MAX_SECRETS_PER_POD = 16
MAX_LOOKUPS = 256
MAX_LOOKUPS_PER_REGISTRY = 64
MAX_REGISTRIES = 64  # with a status of their own: their names become metric labels
OTHER_REGISTRIES = "other"

log = logging.getLogger(__name__)
_Lookup = tuple[Reference, Platform, tuple[str, ...]]


@dataclass(slots=True)
class RegistryStatus:
    lookups: Counter[str] = field(default_factory=Counter)  # by "ok", "unchanged" or a Reason
    last_error: str = ""
    last_reason: Reason | None = None
    last_ok_at_s: float = 0.0  # Unix time, or 0 for never
    last_error_at_s: float = 0.0


class _Known(NamedTuple):
    image: ResolvedImage
    checked_at_s: float


class _Failure(NamedTuple):
    error: RegistryError
    backoff_s: float
    retry_at_s: float


class Resolver:
    """`peek` works from any thread; everything else belongs to the event loop's."""

    def __init__(
        self, client: Client | None, clock: Callable[[], float], *, use_pod_secrets: bool = False
    ) -> None:
        # Called for an unchanged answer too, since that is as recent as a new one.
        self.on_answer: Callable[[Reference, Platform], None] | None = None
        # What nodes hold under a name, so that even its first lookup can be a HEAD.
        self.held: Callable[[Reference, Platform], ResolvedImage | None] = lambda reference, platform: None
        self._client, self._clock, self._use_pod_secrets = client, clock, use_pod_secrets
        self._known: Lru[tuple[Reference, Platform], _Known] = Lru(
            CACHED_LAYERS, lambda known: 8 + len(known.image.layers)
        )
        # By pull secrets too: a pod that lacks them must not hold back one that has them.
        self._failures: Lru[_Lookup, _Failure] = Lru(CACHED_FAILURES)
        self._lookups: Flights[_Lookup, None] = Flights()
        self._running: Counter[str] = Counter()
        self._statuses: dict[str, RegistryStatus] = {}

    def peek(self, reference: Reference, platform: Platform) -> ResolvedImage | None:
        """The last answer, however old: while a registry is down, it is the best there is."""
        known = self._known.get((reference, platform))
        return known.image if known and known.image.built else None

    def request(
        self, reference: Reference, platform: Platform, *, always: bool = False, secrets: Sequence[str] = ()
    ) -> asyncio.Future[None] | None:
        """Starts a lookup if one is due, and gives the one in flight, if any. That never fails."""
        now_s = self._clock()
        if known := self._known.touch((reference, platform)):
            lifetime_s = ALWAYS_LIFETIME_S if always else TAG_LIFETIME_S
            if reference.digest or now_s - known.checked_at_s < lifetime_s:
                return None
        lookup = self._lookup_of(reference, platform, secrets)
        if running := self._lookups.get(lookup):
            return running
        failure, client, registry = self._failures.get(lookup), self._client, reference.registry
        if client is None or (failure and now_s < failure.retry_at_s):
            return None
        if len(self._lookups) >= MAX_LOOKUPS or self._running[registry] >= MAX_LOOKUPS_PER_REGISTRY:
            return None
        task = self._lookups.start(lookup, lambda: self._look_up(client, lookup))
        self._running[registry] += 1
        task.add_done_callback(lambda _: self._release(registry))
        return task

    def failure(
        self, reference: Reference, platform: Platform, secrets: Sequence[str] = ()
    ) -> RegistryError | None:
        """Why the last lookup gave no layers, if it gave none."""
        if failure := self._failures.get(self._lookup_of(reference, platform, secrets)):
            return failure.error
        if (known := self._known.get((reference, platform))) and not known.image.built:
            return RegistryError(Reason.INVALID, f"the image is not built for {platform}")
        return None

    async def resolve(self, reference: Reference, platform: Platform) -> ResolvedImage:
        """For commands, which can wait for the answer, and for their turn."""
        while True:
            if lookup := self.request(reference, platform):
                await asyncio.shield(lookup)
            if image := self.peek(reference, platform):
                return image
            if error := self.failure(reference, platform):
                raise RegistryError(error.reason, str(error))
            if self._client is None:
                raise RegistryError(Reason.REFUSED, "registry lookups are turned off")
            await self._lookups.wait_for_one()

    def statuses(self) -> dict[str, RegistryStatus]:
        return dict(self._statuses)

    async def close(self) -> None:
        client, self._client = self._client, None
        await self._lookups.cancel()
        if client:
            await client.close()

    def _lookup_of(self, reference: Reference, platform: Platform, secrets: Sequence[str]) -> _Lookup:
        return reference, platform, tuple(secrets[:MAX_SECRETS_PER_POD]) if self._use_pod_secrets else ()

    def _release(self, registry: str) -> None:
        self._running[registry] -= 1
        if not self._running[registry]:
            del self._running[registry]

    async def _look_up(self, client: Client, lookup: _Lookup) -> None:
        reference, platform, secrets = lookup
        known = self._known.get((reference, platform))
        before = known.image if known else self.held(reference, platform)
        try:
            async with asyncio.timeout(LOOKUP_TIMEOUT_S):
                image = await client.resolve(reference, platform, before, secrets)
        except RegistryError as error:
            # A new error: the caught one's traceback would keep reply bodies alive in the cache.
            self._fail(lookup, RegistryError(error.reason, str(error)))
        except TimeoutError:
            self._fail(lookup, RegistryError(Reason.UNREACHABLE, f"no answer in {LOOKUP_TIMEOUT_S:.0f} s"))
        except Exception as error:  # our own fault, but scheduling goes on; its text may quote a header
            self._fail(lookup, RegistryError(Reason.INVALID, f"unexpected {type(error).__name__}"))
        else:
            self._succeed(lookup, image, changed=image is not before)

    def _succeed(self, lookup: _Lookup, image: ResolvedImage, *, changed: bool) -> None:
        reference, platform, _ = lookup
        self._known.put((reference, platform), _Known(image, self._clock()))
        self._failures.discard(lookup)
        status = self._status_of(reference.registry)
        status.lookups["ok" if changed else "unchanged"] += 1
        status.last_ok_at_s = time.time()
        if self.on_answer:
            try:
                self.on_answer(reference, platform)
            except Exception:
                log.exception("cannot apply the layers of %s", reference)

    def _fail(self, lookup: _Lookup, error: RegistryError) -> None:
        reference, platform, _ = lookup
        last = self._failures.get(lookup)
        repeated = last if last and last.error.reason == error.reason else None
        backoff_s = min(2 * repeated.backoff_s if repeated else FIRST_BACKOFF_S, MAX_BACKOFF_S[error.reason])
        self._failures.put(lookup, _Failure(error, backoff_s, self._clock() + backoff_s))
        status = self._status_of(reference.registry)
        status.lookups[error.reason.value] += 1
        status.last_reason = error.reason
        status.last_error, status.last_error_at_s = f"{reference}: {error}", time.time()
        if not repeated:
            log.warning("cannot look up %s for %s: %s", reference, platform, error)

    def _status_of(self, registry: str) -> RegistryStatus:
        if registry not in self._statuses and len(self._statuses) >= MAX_REGISTRIES:
            registry = OTHER_REGISTRIES
        return self._statuses.setdefault(registry, RegistryStatus())
