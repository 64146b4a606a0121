"""`paper` physics (Eq. 1-6, 17, 18). Downloads queue in order and nothing is evicted, so a task's whole
future is known when it is placed: there are no events, only arrays over [episode, node].
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ldls.scoring.estimate import estimate
from ldls.scoring.history import History
from ldls.scoring.view import Floats, Ints, View
from sim.physics.episode import Outcome
from sim.scheduling.batch import Batch, Scheduler, Turn
from sim.world.fleet import BYTES_PER_MBIT
from sim.world.ranges import Doubles
from sim.world.world import World

CLOUD = -1  # the last column, and an outcome's node for the tasks that went there
CLOUD_DISK_BYTES = 1e12  # as a view shows it; the cloud never fills its disk or its slots


class PaperTurn(Turn):
    """The estimate is the truth."""

    batch: "PaperBatch"

    @cached_property
    def held(self) -> Floats:
        batch = self.batch
        ready_at_s = batch.ready_at_s[batch.episode_index, :, self.view.layer_ids]
        return (ready_at_s <= batch.now_s[:, None, None]).astype(np.float32)


class PaperBatch(Batch):
    """The worlds have equal numbers of nodes and of tasks. The cloud is a column that is never `alive`.

    Without `free_cloud`, it is on offer only when no node is.
    """

    def __init__(self, worlds: Sequence[World], *, free_cloud: bool = True) -> None:
        self.worlds, self._free_cloud = worlds, free_cloud
        self.episodes = []
        self.pods, self.placed = len(worlds[0].pods.work), 0
        self.nodes = len(worlds[0].fleet) + 1
        self.episode_index = np.arange(len(worlds))[:, None]
        shape, rows = (len(worlds), self.nodes), max(len(world.row_bytes) for world in worlds)
        self._describe_fleets()
        self._describe_applications(max(len(world.applications) for world in worlds), rows)
        self._describe_cloud()
        self.alive = np.tile(np.arange(self.nodes) < self.nodes - 1, (len(worlds), 1))
        self._tie_rngs = [np.random.default_rng(world.ties) for world in worlds]
        self._arrival_s = np.array([world.pods.arrival_s for world in worlds])
        self._template = np.array([world.pods.template for world in worlds])
        self._work = np.array([world.pods.work for world in worlds])

        self.ready_at_s = np.full((*shape, rows), np.inf)  # the paper's z; infinite until a layer is queued
        self._idle_at_s = np.zeros(shape)  # of the download queue
        for episode, world in enumerate(worlds):
            for node, images in world.held.items():
                self.ready_at_s[episode, node, [row for image in images for row in image]] = 0
        self._used_bytes = np.vecdot(self.ready_at_s == 0, self._row_bytes[:, None].astype(float))
        # [slot, episode, node]: each slot's latest task. Slots are added as nodes come to need them.
        self._ends_at_s, self._pulled_at_s, self._slot_template = np.full((3, 1, *shape), -1.0)
        self._node = np.zeros(self._work.shape, np.int64)
        self._startup_s, self._run_s, self._downloaded_bytes = np.zeros((3, *self._work.shape))

    @cached_property
    def history(self) -> History:  # type: ignore[override]
        """Kept only if the scheduler asks for it, since it costs as much as the physics."""
        return History(*self._row_bytes.shape, self.nodes)

    @property
    def now_s(self) -> Doubles:
        return self._arrival_s[:, self.placed]

    def run(self, scheduler: Scheduler) -> list[Outcome]:
        while self.placed < self.pods:
            turn = self.next_turn()
            self.place(turn, scheduler(turn))
        return self.outcomes()

    def outcomes(self) -> list[Outcome]:
        columns = (self._node, self._startup_s, self._run_s, self._downloaded_bytes)
        return [Outcome(*own, np.zeros(self.pods)) for own in zip(*columns, strict=True)]

    def next_turn(self) -> PaperTurn:
        each, now_s, template = self.episode_index, self.now_s[:, None], self._template[:, self.placed]
        chosen = (each[:, 0], template)
        layer_ids = self._rows[chosen][:, : self._row_count[chosen].max()]
        layer_bytes = self._row_bytes[each, layer_ids]
        ready_at_s = self.ready_at_s[each, :, layer_ids]
        absent = ready_at_s == np.inf
        busy = self._ends_at_s > now_s
        view = View(
            always_pulls=np.zeros(len(each), np.float32),
            run_gcycles=self._work[:, self.placed].astype(np.float32),
            layer_ids=layer_ids,
            layer_bytes=layer_bytes,
            layer_is_record=self._is_record[each, layer_ids],
            absent=absent.astype(np.float32),
            blob_only=None,
            alive=self.alive,
            feasible=self.alive,  # until the estimate is known
            wait_s=_left_s(np.where(absent, 0, ready_at_s).max(axis=1), now_s),
            queue_s=_left_s(self._idle_at_s, now_s),
            pulls=(self._pulled_at_s > now_s).sum(axis=0, dtype=np.float32),
            parallel=self._parallel,
            link_bytes_per_s=self.true_link_bytes_per_s,
            peer_bytes_per_s=self.true_link_bytes_per_s,
            unpack_bytes_per_s=self._unpack_bytes_per_s,
            cpu_ghz=self._cpu_ghz,
            slots=self._slots,
            free_slots=self._slots - busy.sum(axis=0, dtype=np.float32),
            siblings=(busy & (self._slot_template == template[:, None])).sum(axis=0, dtype=np.float32),
            disk_bytes=self._disk_bytes,
            disk_used_bytes=self._used_bytes.astype(np.float32),
        )
        guess = estimate(view)
        # Eq. 4 and 5, which are also the prejudgment of Eq. 32-34.
        view.feasible = (view.free_slots > 0) & (self._used_bytes + guess.missing_bytes <= self._disk_bytes)
        view.feasible[:, CLOUD] = self._free_cloud or ~view.feasible[:, :CLOUD].any(axis=1)
        # Eq. 1: only a task that adds layers to the queue waits for all of it.
        queue_s = np.where(guess.missing_bytes > 0, view.queue_s, view.wait_s)
        truth = replace(guess, pull_s=guess.download_s, queue_s=queue_s, start_s=queue_s + guess.download_s)
        view.link_bytes_per_s = self._link_bytes_per_s
        return PaperTurn(self, view, truth)

    def place(self, turn: Turn, nodes: Ints) -> None:
        view, chosen, task = turn.view, (self.episode_index[:, 0], nodes), self.placed
        if not view.feasible[chosen].all():
            raise ValueError("a task was placed on a node with no free slot or no room")
        if "history" in vars(self):
            self.history.observe(view, turn.estimate, nodes)
        at_edge = self.alive[chosen]
        self._node[:, task] = np.where(at_edge, nodes, CLOUD)
        self._startup_s[:, task] = turn.estimate.start_s[chosen]
        self._run_s[:, task] = turn.estimate.compute_s[chosen]
        self._downloaded_bytes[:, task] = turn.estimate.missing_bytes[chosen]
        (episodes,) = at_edge.nonzero()  # the cloud keeps nothing
        starts_at_s = self.now_s[episodes] + self._startup_s[episodes, task]
        self._queue_layers(view, episodes, nodes[episodes], starts_at_s)
        self._take_slots(episodes, nodes[episodes], starts_at_s)
        self.placed += 1

    def _queue_layers(self, view: View, episodes: Ints, nodes: Ints, starts_at_s: Doubles) -> None:
        """Eq. 17. The missing layers join the queue base first, so the last arrives as the task starts."""
        new = (view.absent[episodes, :, nodes] > 0) & (view.layer_ids[episodes] > 0)
        queued_bytes = (view.layer_bytes[episodes] * new).cumsum(axis=1, dtype=float)
        to_come_s = (queued_bytes[:, -1:] - queued_bytes) / self.true_link_bytes_per_s[episodes, nodes, None]
        which, layer = new.nonzero()
        cells = (episodes[which], nodes[which], view.layer_ids[episodes[which], layer])
        self.ready_at_s[cells] = starts_at_s[which] - to_come_s[which, layer]
        self._idle_at_s[episodes, nodes] = np.maximum(self._idle_at_s[episodes, nodes], starts_at_s)
        self._used_bytes[episodes, nodes] += queued_bytes[:, -1]

    def _take_slots(self, episodes: Ints, nodes: Ints, starts_at_s: Doubles) -> None:
        if (self._ends_at_s[:, episodes, nodes] > self.now_s[episodes]).all(axis=0).any():
            self._ends_at_s, self._pulled_at_s, self._slot_template = (
                np.concatenate([table, np.full_like(table[:1], -1)])
                for table in (self._ends_at_s, self._pulled_at_s, self._slot_template)
            )
        slots = (self._ends_at_s[:, episodes, nodes].argmin(axis=0), episodes, nodes)
        self._ends_at_s[slots] = starts_at_s + self._run_s[episodes, self.placed]
        self._pulled_at_s[slots] = starts_at_s * (self._downloaded_bytes[episodes, self.placed] > 0)
        self._slot_template[slots] = self._template[episodes, self.placed]

    def _describe_cloud(self) -> None:
        self._disk_bytes[:, CLOUD] = CLOUD_DISK_BYTES
        for episode, world in enumerate(self.worlds):
            assert world.scenario.cloud
            self.true_link_bytes_per_s[episode, CLOUD] = world.scenario.cloud.bandwidth_mbps * BYTES_PER_MBIT
            self._cpu_ghz[episode, CLOUD] = world.scenario.cloud.cpu_ghz
        # The features rate a link against the best node's, and have no range beyond it. Times stay true.
        links = self.true_link_bytes_per_s
        self._link_bytes_per_s = np.minimum(links, links[:, :CLOUD].max(axis=1, keepdims=True))


def _left_s(at_s: Doubles, now_s: Doubles) -> Floats:
    return np.maximum(at_s - now_s, 0).astype(np.float32)
