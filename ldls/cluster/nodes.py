"""Which column each node has, and how fast it is."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ldls.cluster.columns import widened
from ldls.cluster.objects import DEFAULT_PLATFORM, Node, Speeds
from ldls.cluster.recent import Recent
from ldls.formats.inventory import Inventory
from ldls.images.platforms import Platform
from ldls.scoring.estimate import pooled_unpack
from ldls.scoring.view import Bools, Floats

# Until some node is measured: 100 Mbit/s, and 25 ms to unpack a compressed megabyte.
DEFAULT_SPEEDS = Speeds(12.5e6, None, 40e6, 2.5)
UNKNOWN_DISK_BYTES = 1e13  # too large to mask a node
UNPACKED_PER_COMPRESSED_BYTE = 2.5
_REMEMBERED_OFFERS = 32

LINK, PEER, UNPACK, CPU = range(len(Speeds._fields))


class NodeTable:
    """Arrays are [1, node], as a View takes them. A column is used again once it is freed."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.columns: dict[str, int] = {}
        self.nodes: dict[int, Node] = {}  # those that are alive
        self.alive: Bools = np.zeros((1, 0), np.bool_)
        self.alive_mask = 0
        self.platforms: dict[Platform, int] = {}  # the nodes of each, as a bit mask
        self.parallel: Bools = np.zeros((1, 0), np.bool_)
        self.disk_bytes: Floats = np.zeros((1, 0), np.float32)
        self.disk_used_bytes: Floats = np.zeros((1, 0), np.float32)
        self.median_speeds = DEFAULT_SPEEDS
        self._reports: dict[int, tuple[Speeds, bool | None]] = {}
        self._known_speeds: Floats = np.zeros((len(DEFAULT_SPEEDS), 0), np.float32)  # NaN where unknown
        self._unpack_labelled: Bools = np.zeros(0, np.bool_)
        self._speeds: tuple[Floats, ...] | None = None
        self._free_columns: list[int] = []
        self._offers: Recent[tuple[int, int], Bools] = Recent(_REMEMBERED_OFFERS)

    @property
    def width(self) -> int:
        return len(self.names)

    def assign(self, name: str) -> int:
        if self._free_columns:
            column = self._free_columns.pop()
            self.names[column] = name
        else:
            column = self.width
            self.names.append(name)
            self.alive = widened(self.alive, self.width)
            self.parallel = widened(self.parallel, self.width)
            self.disk_bytes = widened(self.disk_bytes, self.width, UNKNOWN_DISK_BYTES)
            self.disk_used_bytes = widened(self.disk_used_bytes, self.width)
            self._known_speeds = widened(self._known_speeds, self.width, np.nan)
            self._unpack_labelled = widened(self._unpack_labelled, self.width)
            self._speeds = None
            self._offers.clear()
        self.columns[name] = column
        return column

    def free(self, column: int) -> None:
        del self.columns[self.names[column]]
        self.names[column] = ""
        self._free_columns.append(column)

    def select(self, names: Sequence[str]) -> tuple[Bools, bool]:
        """The living nodes among these, and whether all of them are."""
        # Pods of one kind are offered the same nodes, in a new order each time. Python's string hash is
        # keyed, so the sum tells one set from another, at a quarter of the cost of looking up each name.
        offer = len(names), sum(map(hash, names))
        if (selected := self._offers.get(offer)) is not None:
            return selected, True
        named = np.zeros((1, self.width + 1), np.bool_)  # the spare column catches unknown names
        named[0, np.fromiter(map(self.columns.get, names, repeat(-1)), np.int64, len(names))] = True
        selected = named[:, :-1] & self.alive
        if complete := np.count_nonzero(selected) == np.count_nonzero(named):
            self._offers.put(offer, selected)
        return selected, bool(complete)

    def platform(self, column: int) -> Platform:
        node = self.nodes.get(column)
        return node.platform if node else DEFAULT_PLATFORM

    def set_node(self, column: int, node: Node | None) -> None:
        bit = 1 << column
        if old := self.nodes.pop(column, None):
            self.alive_mask ^= bit
            self.platforms[old.platform] ^= bit
        if node:
            self.nodes[column] = node
            self.alive_mask |= bit
            self.platforms[node.platform] = self.platforms.get(node.platform, 0) | bit
        if old and not self.platforms[old.platform]:
            del self.platforms[old.platform]
        if not node:
            self._offers.clear()
        self.alive[0, column] = node is not None
        self._combine(column)

    def set_inventory(self, column: int, inventory: Inventory | None) -> None:
        self.forget_disk(column)
        self._reports.pop(column, None)
        if inventory:
            speeds = Speeds(*(getattr(inventory, name) for name in Speeds._fields))
            self._reports[column] = speeds, inventory.parallel_pulls
        if inventory and inventory.disk_bytes:
            # A View counts compressed bytes. Each takes its unpacked room, and its own where blobs are kept.
            cost = UNPACKED_PER_COMPRESSED_BYTE + (2 * len(inventory.blobs) > len(inventory.snapshots))
            self.disk_bytes[0, column] = inventory.disk_bytes / cost
            self.disk_used_bytes[0, column] = max(inventory.disk_bytes - inventory.disk_free_bytes, 0) / cost
        self._combine(column)

    def forget_disk(self, column: int) -> None:
        self.disk_bytes[0, column] = UNKNOWN_DISK_BYTES
        self.disk_used_bytes[0, column] = 0

    def speeds(self) -> tuple[Floats, ...]:
        """In the order of `Speeds`. The fleet's median stands in for what a node has not measured."""
        if self._speeds is None:
            known = self._known_speeds
            self.median_speeds = Speeds(*map(_median, known, DEFAULT_SPEEDS))
            filled = np.where(np.isnan(known), np.array(self.median_speeds, np.float32)[:, None], known)
            # With no peer-to-peer mirror no node has a peer rate, and every layer comes over the link.
            filled[PEER] = np.where(np.isnan(known[PEER]), np.fmax(filled[LINK], filled[PEER]), known[PEER])
            pooled = pooled_unpack(filled[UNPACK], self.median_speeds.unpack_bytes_per_s or 0.0)
            filled[UNPACK] = np.where(self._unpack_labelled, filled[UNPACK], pooled)
            self._speeds = tuple(filled[:, None])
        return self._speeds

    def _combine(self, column: int) -> None:
        """Labels outrank what the agent measured, which outranks the distribution's default."""
        node = self.nodes.get(column)
        speeds = np.full(len(DEFAULT_SPEEDS), np.nan, np.float32)
        if node:
            measured, parallel = self._reports.get(column, (Speeds(), None))
            speeds[:] = [a or b or np.nan for a, b in zip(node.labelled_speeds, measured, strict=True)]
            choices = (node.parallel_label, parallel, node.parallel_by_default)
            self.parallel[0, column] = next(choice for choice in choices if choice is not None)
        labelled = bool(node and node.labelled_speeds.unpack_bytes_per_s)
        changed = speeds.tobytes() != self._known_speeds[:, column].tobytes()
        if changed or labelled != self._unpack_labelled[column]:
            self._known_speeds[:, column], self._unpack_labelled[column] = speeds, labelled
            self._speeds = None


def _median(values: Floats, default: float | None) -> float | None:
    ordered = np.sort(values[~np.isnan(values)])
    return (
        float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2 if len(ordered) else default
    )
