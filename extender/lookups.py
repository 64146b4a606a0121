"""When to ask a registry about a pod's images, and how long a pod may wait for the answer."""

import asyncio
import time
from collections.abc import Collection
from weakref import WeakSet

from extender.budget import WaitBudget
from extender.kube.pods import PodObject
from extender.registry.resolver import ResolvedImage, Resolver
from ldls.cluster.images import Source
from ldls.cluster.objects import Pod, record_of, use_of
from ldls.cluster.state import Cluster
from ldls.images.platforms import Platform
from ldls.images.reference import Reference

# This covers a token, an index, a manifest and a config from a registry 100 ms away.
MAX_WAIT_S = 0.9
WAIT_BUDGET_S_PER_MINUTE = 6.0


class Lookups:
    def __init__(self, cluster: Cluster, resolver: Resolver) -> None:
        self.resolver = resolver
        self._cluster = cluster
        self._waited_for: WeakSet[asyncio.Future[None]] = WeakSet()
        self._budget = WaitBudget(MAX_WAIT_S, WAIT_BUDGET_S_PER_MINUTE)
        resolver.on_answer, resolver.held = self._learn, self._held

    def start(self, decoded: PodObject, pod: Pod) -> list[asyncio.Future[None]]:
        """Start the lookups that are due. Returns the first attempts at images whose layers are unknown."""
        index, resolver = self._cluster.images, self.resolver
        worth_waiting = []
        for image in pod.awaited:
            for platform in self._platforms(pod):
                if image.never or index.settled(image, platform):
                    continue
                reference = image.reference
                unknown = index.known(image.record, platform) is None
                if unknown and resolver.peek(reference, platform):
                    self._learn(reference, platform)
                    unknown = False
                secrets = decoded.pull_secrets
                lookup = resolver.request(reference, platform, always=image.always, secrets=secrets)
                if lookup and unknown and not resolver.failure(reference, platform, secrets):
                    worth_waiting.append(lookup)
        return worth_waiting

    async def wait(self, lookups: list[asyncio.Future[None]]) -> None:
        """Wait once for each lookup, briefly, while the budget lasts."""
        lookups = [lookup for lookup in lookups if lookup not in self._waited_for]
        if lookups and await self._budget.wait(lookups):
            self._waited_for.update(lookups)

    def _platforms(self, pod: Pod) -> Collection[Platform]:
        nodes = self._cluster.nodes
        column = nodes.columns.get(pod.node) if pod.node else None
        return nodes.platforms if column is None else (nodes.platform(column),)

    def _held(self, reference: Reference, platform: Platform) -> ResolvedImage | None:
        image = self._cluster.images.exact_copy(record_of(reference), platform)
        return ResolvedImage("", image.digests, image.layers) if image else None

    def _learn(self, reference: Reference, platform: Platform) -> None:
        if answer := self.resolver.peek(reference, platform):
            image = use_of(reference)
            known = self._cluster.images.known(image.record, platform)
            if not known or known.source is not Source.REGISTRY or known.layers != answer.layers:
                self._cluster.learn_image(image, platform, answer.layers, time.monotonic())
            self._cluster.images.learn_digests(image.record, platform, answer.digests)
