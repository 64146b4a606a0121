"""Made-up inventories, and a fleet of publishers on a virtual clock."""

import heapq
import random
from dataclasses import replace

from agent.publishing.api import ApiError
from agent.publishing.publisher import Publisher
from ldls.formats.inventory import HeldImage, Inventory
from ldls.images.layers import Layer


def made_up_inventory(images, own_layers=8, seed=0):
    """Images on ten bases of four layers, with every layer unpacked and its blob kept."""
    rng = random.Random(seed)

    def layers(count):
        return tuple(
            Layer(rng.getrandbits(64), rng.getrandbits(64), rng.randrange(10**8)) for _ in range(count)
        )

    bases = [layers(4) for _ in range(10)]
    held = tuple(
        HeldImage(
            (f"registry.example.com/team/service-{number}:1.{seed}.0",),
            (rng.getrandbits(64), rng.getrandbits(64)),
            rng.choice(bases) + layers(own_layers),
        )
        for number in range(images)
    )
    every = [layer for image in held for layer in image.layers]
    chains, blobs = frozenset(layer.chain for layer in every), frozenset(layer.blob for layer in every)
    return Inventory(held, chains, blobs, 10**11, 10**10, 2.5, 1.2e7, None, 4e7, runtime="containerd://2.1.0")


class Fleet:
    """With `busy`, every node has news at every moment."""

    def __init__(self, nodes, *, busy, held=None):
        rng = random.Random(0)
        self.now_s = 0.0
        self.down = False
        self.writes = []  # (time, inventory)
        self.publishers = [Publisher(self, rng.random()) for _ in range(nodes)]
        self._busy = busy
        self._held = held or Inventory()
        self._due = [(0.0, node) for node in range(nodes)]
        for publisher in self.publishers:
            publisher.offer(self._held)

    def run_until(self, end_s):
        while self._due and self._due[0][0] < end_s:
            self.now_s, node = heapq.heappop(self._due)
            if self._busy:
                self.publishers[node].offer(replace(self._held, link_bytes_per_s=self.now_s + 1))
            if (again_s := self.publishers[node].step(self.now_s)) is not None:
                heapq.heappush(self._due, (again_s, node))
        self.now_s = end_s

    def offer(self, node, held):
        self.publishers[node].offer(held)
        self._due = sorted([(self.now_s, node), *(entry for entry in self._due if entry[1] != node)])

    def fleet_size(self):
        self._answer()
        return len(self.publishers)

    def write(self, held):
        self._answer()
        self.writes.append((self.now_s, held))

    def _answer(self):
        if self.down:
            raise ApiError("connection refused")
