"""Many episodes in step, one pod each at a time, so that a policy decides for all in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldls.scoring.estimate import Estimate, estimate, pooled_unpack
from ldls.scoring.history import History
from ldls.scoring.view import Bools, Floats, Ints, View
from sim.physics.clock import Clock
from sim.physics.episode import Episode, Outcome
from sim.scheduling.belief import Belief, Tables
from sim.world.world import World


@dataclass
class Turn:
    """One pod of each episode, waiting for its node."""

    batch: "Batch"
    view: View
    estimate: Estimate

    @cached_property
    def held(self) -> Floats:
        """[episode, layer, node]: the truth, for peers that read it off the nodes."""
        held: Floats = self.batch.held[self.batch.episode_index, self.view.layer_ids].astype(np.float32)
        return held


Scheduler = Callable[[Turn], Ints]


class Batch:
    """The worlds have the same number of pods. Smaller fleets are padded with nodes that never join."""

    has_needs = False  # whether any world's pods say what they need

    def __init__(self, worlds: Sequence[World]) -> None:
        self.worlds = worlds
        self.pods = len(worlds[0].pods.work)
        self.placed = 0
        self.nodes = nodes = max(len(world.fleet) for world in worlds)
        self.episode_index = np.arange(len(worlds))[:, None]
        rows = max(len(world.row_bytes) for world in worlds)
        applications = max(len(world.applications) for world in worlds)
        self.has_needs = any(world.pods.needs for world in worlds)
        self._describe_fleets()
        self._describe_applications(applications, rows)
        self.history = History(len(worlds), rows, nodes)
        self.held = np.zeros((len(worlds), rows, nodes), np.bool_)
        self.alive: Bools = np.zeros((len(worlds), nodes), np.bool_)
        self._free_slots = self._slots.copy()
        self._tables = Tables.empty(len(worlds), rows, applications, nodes)
        self._tie_rngs = [np.random.default_rng(world.ties) for world in worlds]
        self._beliefs: list[Belief] = []
        self.episodes: list[Episode] = []
        for index, world in enumerate(worlds):
            clock = Clock()
            belief = Belief(world, clock, self._tables.row(index))
            episode = Episode(
                world,
                clock,
                belief,
                held=self.held[index],
                free_slots=self._free_slots[index],
                alive=self.alive[index],
            )
            belief.stores = episode.stores
            self._beliefs.append(belief)
            self.episodes.append(episode)

    def run(self, scheduler: Scheduler) -> list[Outcome]:
        while self.placed < self.pods:
            turn = self.next_turn()
            self.place(turn, scheduler(turn))
        return [episode.outcome() for episode in self.episodes]

    def next_turn(self) -> Turn:
        waiting = [episode.wait_for_pod() for episode in self.episodes]
        wait_s = np.zeros_like(self._slots)
        gcycles = list(map(Belief.expect, self._beliefs, waiting, wait_s))
        now_s = np.array([episode.clock.now_s for episode in self.episodes])
        each, tables = self.episode_index, self._tables
        chosen = (each[:, 0], np.array(waiting))
        layer_ids = self._rows[chosen][:, : self._row_count[chosen].max()]
        feasible, slots, free_slots = self._offers()
        view = View(
            always_pulls=self._always_pulls[chosen],
            run_gcycles=np.array(gcycles, np.float32),
            layer_ids=layer_ids,
            layer_bytes=self._row_bytes[each, layer_ids],
            layer_is_record=self._is_record[each, layer_ids],
            absent=tables.absent[each, layer_ids].astype(np.float32),
            blob_only=None,
            alive=self.alive,
            feasible=feasible,
            wait_s=wait_s,
            queue_s=np.maximum(tables.idle_at_s - now_s[:, None], 0).astype(np.float32),
            pulls=tables.pulls,
            parallel=self._parallel,
            link_bytes_per_s=self._link_bytes_per_s,
            peer_bytes_per_s=self._peer_bytes_per_s,
            unpack_bytes_per_s=self._unpack_bytes_per_s,
            cpu_ghz=self._cpu_ghz,
            slots=slots,
            free_slots=free_slots,
            siblings=tables.siblings[chosen].astype(np.float32),
            disk_bytes=self._disk_bytes,
            disk_used_bytes=tables.disk_used_bytes,
        )
        return Turn(self, view, estimate(view))

    def place(self, turn: Turn, nodes: Ints) -> None:
        """The turn's view shares the batch's arrays, so it is spent after this."""
        chosen = (self.episode_index[:, 0], nodes)
        if not turn.view.feasible[chosen].all():
            raise ValueError("a pod was placed on a node with no free slot")
        self.history.observe(turn.view, turn.estimate, nodes)
        pulls_s = turn.estimate.pull_s[chosen].tolist()
        for belief, episode, node, pull_s in zip(
            self._beliefs, self.episodes, nodes.tolist(), pulls_s, strict=True
        ):
            belief.book(self.placed, node, pull_s)
            episode.place(node)
        self.placed += 1

    def pick_highest(self, totals: Floats, among: Bools) -> Ints:
        """The best node of each episode, with ties broken by that episode's own seed."""
        totals = np.where(among, totals, -np.inf)
        tied = (totals == totals.max(axis=1, keepdims=True)).cumsum(axis=1)
        picked: Ints = (tied > self._tie_draws[:, self.placed, None] * tied[:, -1:]).argmax(axis=1)
        return picked

    @cached_property
    def _tie_draws(self) -> Floats:
        return np.array([rng.random(self.pods, np.float32) for rng in self._tie_rngs])

    def _offers(self) -> tuple[Bools, Floats, Floats]:
        """The waiting pods' feasible nodes, slots and free slots."""
        feasible = self.alive & (self._free_slots > 0)
        if not self.has_needs:
            return feasible, self._slots, self._free_slots
        slots, free_slots = self._slots.copy(), self._free_slots.copy()
        for index, episode in enumerate(self.episodes):
            if episode.room:
                own = np.s_[index, : len(episode.world.fleet)]
                offer = episode.room.offer(self.placed, self.alive[own], self._free_slots[own])
                feasible[own], slots[own], free_slots[own] = offer
        return feasible, slots, free_slots

    def _describe_fleets(self) -> None:
        def padded(name: str) -> Floats:
            columns = [getattr(world.fleet, name) for world in self.worlds]
            return np.array([np.resize(column, self.nodes) for column in columns], np.float32)

        self.true_link_bytes_per_s = padded("link_bytes_per_s")
        self._link_bytes_per_s = self.true_link_bytes_per_s * padded("rate_bias")
        self._peer_bytes_per_s = padded("peer_bytes_per_s") * padded("rate_bias")
        self._unpack_bytes_per_s = padded("unpack_bytes_per_s") * padded("rate_bias")
        for measured, world in zip(self._unpack_bytes_per_s, self.worlds, strict=True):
            measured[:] = pooled_unpack(measured, float(np.median(measured[: len(world.fleet)])))
        self._parallel = padded("parallel") > 0
        self._cpu_ghz, self._slots, self._disk_bytes = map(padded, ("cpu_ghz", "slots", "disk_bytes"))

    def _describe_applications(self, applications: int, rows: int) -> None:
        episodes = len(self.worlds)
        most_rows = max(len(each.rows) for world in self.worlds for each in world.applications)
        self._rows = np.zeros((episodes, applications, most_rows), np.int64)
        self._always_pulls = np.zeros((episodes, applications), np.float32)
        self._row_bytes = np.zeros((episodes, rows), np.float32)
        self._is_record = np.zeros((episodes, rows), np.float32)
        self.image_bytes = np.zeros((episodes, rows), np.float32)  # by the image's record
        for episode, world in enumerate(self.worlds):
            self._row_bytes[episode, : len(world.row_bytes)] = world.row_bytes
            for index, application in enumerate(world.applications):
                self._rows[episode, index, : len(application.rows)] = application.rows
                self._always_pulls[episode, index] = application.always * len(application.images)
                for image in application.images:
                    self._is_record[episode, image[-1]] = 1
                    self.image_bytes[episode, image[-1]] = sum(world.row_bytes[row] for row in image)
        self._row_count = np.count_nonzero(self._rows, axis=2)
