"""The running extender: the cluster state, and the background work that keeps it current."""

import asyncio
import gc
import logging
import time
from collections.abc import Collection

from extender.backlog import Backlog
from extender.bindings import Bindings
from extender.kube.api import Api
from extender.kube.feeds import feeds
from extender.kube.pods import PodObject
from extender.kube.watch import Mirror
from extender.lookups import Lookups
from extender.metrics import Metrics
from extender.pacing import paced
from extender.registry.resolver import Resolver
from ldls.cluster.decisions import Decision, Scorer
from ldls.cluster.objects import Pod
from ldls.formats import inventory

UPKEEP_S = 0.5
YOUNG_OBJECTS = 10_000  # more than one inventory decodes to, so those are freed without ever being walked

log = logging.getLogger(__name__)


class Service:
    """All of it runs on one event loop, so the state needs no locks. With no `api` it is a snapshot."""

    def __init__(
        self,
        scorer: Scorer,
        *,
        api: Api | None = None,
        resolver: Resolver | None = None,
        scheduler_names: Collection[str] = (),
    ) -> None:
        self.scorer = scorer
        self.cluster = scorer.cluster
        self.lookups = Lookups(self.cluster, resolver) if resolver else None
        self.bindings = Bindings(self.cluster.placements)
        self.backlog = Backlog(scorer, self.bindings)
        self.mirrors = [
            Mirror(api, feed, optional=kind == inventory.KIND)
            for kind, feed in feeds(self.cluster, self.on_pod, self.on_pod_deleted).items()
            if api
        ]
        self.metrics = Metrics(self.cluster, self.mirrors, resolver)
        self.ready = not self.mirrors
        self.scheduler_names = scheduler_names

    def serves(self, pod: PodObject) -> bool:
        """kube-scheduler calls its extenders for the pods of all its profiles."""
        return not self.scheduler_names or pod.spec.scheduler_name in self.scheduler_names

    def may_wait(self, decoded: PodObject, pod: Pod) -> bool:
        """Start the pod's lookups that are due, and say whether `get_ready` has anything to wait for."""
        return bool(self.lookups and self.lookups.start(decoded, pod)) or self.bindings.awaited

    async def get_ready(self, decoded: PodObject, pod: Pod) -> None:
        if self.lookups and (lookups := self.lookups.start(decoded, pod)):
            await self.lookups.wait(lookups)
        await self.bindings.wait()

    async def decide(self, decoded: PodObject, pod: Pod, offered: list[str]) -> Decision | None:
        await self.get_ready(decoded, pod)
        return self.scorer.decide(pod, offered, time.monotonic())

    def commit(self, decision: Decision, duration_s: float) -> None:
        now_s = time.monotonic()
        self.metrics.count_decision(decision, duration_s)
        self.metrics.journal.scored(decision, now_s)
        self.scorer.commit(decision, now_s)
        if self.mirrors:
            self.bindings.booked(decision)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for mirror in self.mirrors:
                tasks.create_task(mirror.run())
                await mirror.listed.wait()
                async for _ in paced(self.cluster.absorb_news(time.monotonic())):
                    pass
            # The collector would otherwise walk the whole state now and then, while a pod waits.
            gc.collect()
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            self.ready = True
            nodes, pods = len(self.cluster.nodes.nodes), len(self.cluster.placements.by_uid)
            log.info("Ready, with %d nodes and %d pods", nodes, pods)
            while True:
                await asyncio.sleep(UPKEEP_S)
                await self._upkeep()

    async def _upkeep(self) -> None:
        async for _ in paced(self.cluster.upkeep(time.monotonic())):
            pass
        if self.mirrors:
            async for _ in paced(self.cluster.retire_stale_inventories(time.monotonic())):
                pass

    def on_pod(self, decoded: PodObject, pod: Pod) -> None:
        self.bindings.changed(pod.uid)
        if served := self.serves(decoded):
            self.metrics.journal.seen(decoded, pod, time.monotonic())
            pending = self.metrics.journal.pending.get(pod.uid)
            if pending and pending.state == "waiting":
                self.backlog.add(pod)
            else:
                self.backlog.remove(pod.uid)
        # Another scheduler's pod matters once it is bound, when its pull starts to hold up ours.
        if self.lookups and (pod.node or served):
            self.lookups.start(decoded, pod)

    def on_pod_deleted(self, uid: str) -> None:
        self.bindings.changed(uid)
        self.backlog.remove(uid)
        self.metrics.journal.forget(uid)
