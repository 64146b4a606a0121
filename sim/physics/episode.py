"""One world played out under `containerd` physics, one placement at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sim.physics.clock import Clock
from sim.physics.puller import Pull, Puller
from sim.physics.room import Room
from sim.physics.store import Image, ImageStore
from sim.world.ranges import Doubles
from sim.world.world import World


class Observer(Protocol):
    """What the API server would tell a scheduler."""

    def images_ready(self, pod: int, node: int) -> None: ...
    def pod_ended(self, pod: int, node: int, ran_s: float) -> None: ...
    def node_joined(self, node: int, rows: list[int]) -> None: ...
    def rows_removed(self, node: int, rows: list[int]) -> None: ...
    def node_left(self, node: int) -> None: ...


@dataclass(frozen=True)
class Outcome:
    """One entry for each pod."""

    node: NDArray[np.int64]
    startup_s: Doubles
    run_s: Doubles
    downloaded_bytes: Doubles  # from the registry, by pulls that this pod began
    peer_bytes: Doubles  # from other nodes
    choice_share: float | None = None  # of pods with two nodes or more on offer, where pods have `Needs`
    placed_s: Doubles | None = None  # when each took its slot; None: on arrival

    @property
    def completion_s(self) -> Doubles:
        return self.startup_s + self.run_s


class Episode:
    """Keeps its rows of a batch's arrays true: `held` [row, node], and `free_slots` and `alive` [node]."""

    def __init__(
        self,
        world: World,
        clock: Clock,
        observer: Observer,
        *,
        held: NDArray[np.bool_],
        free_slots: NDArray[np.float32],
        alive: NDArray[np.bool_],
    ) -> None:
        self.world, self.clock, self._observer = world, clock, observer
        self._held, self._free_slots, self._alive = held, free_slots, alive
        fleet, pods = world.fleet, len(world.pods.work)
        self.stores = [ImageStore(disk_bytes, world.row_bytes) for disk_bytes in fleet.disk_bytes.tolist()]
        self.room = Room(fleet, world.pods.needs) if world.pods.needs else None
        self._pullers: dict[int, Puller] = {}
        self._pulling: dict[tuple[int, Image], Pull] = {}
        self._images_left: dict[int, Iterator[Image]] = {}
        self._cpu_ghz: list[float] = fleet.cpu_ghz.tolist()
        self._open_slots = 0
        self._can_overfill = bool(world.pods.needs)
        self._total_startup_s = 0.0
        self._node: list[int] = []
        self._placed_s: list[float] = []
        self._startup_s, self._run_s = [math.nan] * pods, [0.0] * pods
        self._downloaded_bytes, self._peer_bytes = [0.0] * pods, [0.0] * pods
        for node, (join_s, leave_s) in enumerate(zip(fleet.join_s, fleet.leave_s, strict=True)):
            if join_s < leave_s:
                clock.at(float(join_s), self._join, node)
                if leave_s < math.inf:
                    clock.at(float(leave_s), self._leave, node)

    def wait_for_pod(self) -> int:
        """Run until the next pod has arrived and some node has a slot for it. Returns its application."""
        pods = self.world.pods
        self.clock.run_until(pods.arrival_s[len(self._node)])
        while not self._open_slots:
            self.clock.run_next()
        return pods.template[len(self._node)]

    def place(self, node: int) -> None:
        pod = len(self._node)
        self._node.append(node)
        self._placed_s.append(self.clock.now_s)
        self._free_slots[node] -= 1
        self._open_slots -= 1
        if self.room:
            self.room.count(pod, node, +1)
            self._recount_slots()
        images = self.world.applications[self.world.pods.template[pod]].images
        for image in images:
            self.stores[node].acquire(image)
        self._images_left[pod] = iter(images)
        self._proceed(pod)

    def outcome(self) -> Outcome:
        """Run until every placed pod has started."""
        while self._images_left:
            self.clock.run_next()
        columns = (self._startup_s, self._run_s, self._downloaded_bytes, self._peer_bytes)
        placed = len(self._node)
        startup_s, run_s, downloaded_bytes, peer_bytes = (np.array(column[:placed]) for column in columns)
        choice_share = self.room.choices / max(placed, 1) if self.room else None
        node, placed_s = np.array(self._node), np.array(self._placed_s)
        return Outcome(node, startup_s, run_s, downloaded_bytes, peer_bytes, choice_share, placed_s)

    def waited_s(self) -> float:
        """The start-up time that the placed pods have run up so far."""
        arrival_s = self.world.pods.arrival_s
        return self._total_startup_s + sum(self.clock.now_s - arrival_s[pod] for pod in self._images_left)

    def _proceed(self, pod: int) -> None:
        """Get the pod's next image, as the kubelet does one after another, or else start it."""
        world, node = self.world, self._node[pod]
        application = world.applications[world.pods.template[pod]]
        for image in self._images_left[pod]:
            if not application.always:
                if image in self.stores[node].images:
                    continue
                if pull := self._pulling.get((node, image)):
                    pull.pods.append(pod)
                    return
            pull = Pull(image, [pod])
            self._pulling.setdefault((node, image), pull)
            self._puller(node).request(pull)
            return
        del self._images_left[pod]
        self._observer.images_ready(pod, node)
        overheads = world.scenario.overheads
        started_s = self.clock.now_s + overheads.start_s
        run_s = world.pods.work[pod] / (1.0 if application.service else self._cpu_ghz[node])
        self._startup_s[pod], self._run_s[pod] = started_s - world.pods.arrival_s[pod], run_s
        self._total_startup_s += self._startup_s[pod]
        self.clock.at(started_s + run_s + overheads.stop_s, self._end, pod)

    def _end(self, pod: int) -> None:
        node = self._node[pod]
        self._free_slots[node] += 1
        if self._alive[node]:
            self._open_slots += 1
        if self.room:
            self.room.count(pod, node, -1)
            self._recount_slots()
        for image in self.world.applications[self.world.pods.template[pod]].images:
            self.stores[node].release(image)
        self._observer.pod_ended(pod, node, self._run_s[pod])

    def _recount_slots(self) -> None:
        """A recorded pod that fits nowhere overfills a node. That must not cancel others' free slots."""
        if self._can_overfill:
            self._open_slots = int(np.maximum(self._free_slots, 0).sum(where=self._alive, dtype=float))

    def _puller(self, node: int) -> Puller:
        if node not in self._pullers:
            self._pullers[node] = Puller(
                self.clock,
                parallel=bool(self.world.fleet.parallel[node]),
                overhead_s=self.world.scenario.overheads.pull_s,
                held_rows=self.stores[node].rows,
                begin_fetch=partial(self._begin_fetch, node),
                fetched=partial(self._fetched, node),
                pulled=partial(self._pulled, node),
            )
        return self._pullers[node]

    def _begin_fetch(self, node: int, row: int, pull: Pull) -> float:
        fleet, size_bytes = self.world.fleet, self.world.row_bytes[row]
        from_peer = self.world.scenario.mirror and self._held[row].any()
        (self._peer_bytes if from_peer else self._downloaded_bytes)[pull.pods[0]] += size_bytes
        rate = fleet.peer_bytes_per_s if from_peer else fleet.link_bytes_per_s
        return float(size_bytes / rate[node] + size_bytes / fleet.unpack_bytes_per_s[node])

    def _fetched(self, node: int, row: int) -> None:
        self.stores[node].add_row(row)
        self._held[row, node] = self._alive[node]

    def _pulled(self, node: int, pull: Pull) -> None:
        store = self.stores[node]
        store.images[pull.image] = None
        self._pulling.pop((node, pull.image), None)
        if removed := store.collect():
            self._held[removed, node] = False
            self._observer.rows_removed(node, removed)
        for pod in pull.pods:
            self._proceed(pod)

    def _join(self, node: int) -> None:
        self._alive[node] = True
        self._open_slots += int(self._free_slots[node])
        if images := self.world.held.get(node):
            rows = self.stores[node].preload(images)
            self._held[rows, node] = True
            self._observer.node_joined(node, rows)

    def _leave(self, node: int) -> None:
        """The node is drained: its pods run to their end, but it and its layers are gone for others."""
        self._alive[node] = False
        self._open_slots -= int(self._free_slots[node])
        self._recount_slots()
        self._held[:, node] = False
        self._observer.node_left(node)
