"""Turns the progress of pulls into speeds.

The link's speed is bytes over the time in which any layer was downloading, so it is the same whether one
layer has the link or six share it. A layer's unpack runs from when both its blob and its snapshot are ready
until the snapshot is committed.
"""

import math
from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from agent.rates.average import Speed
from ldls.cluster.recent import Recent
from ldls.formats.inventory import HeldImage

LINK_HALF_LIFE_S = 3.0
UNPACK_HALF_LIFE_S = 10.0  # longer, since it varies with the files in a layer
MIN_SAMPLE_BYTES = 2 << 20  # anything smaller measures round trips and mounts
# Progress comes in steps of 1 MiB for each layer, so a sample cut from running downloads has to be large.
RUNNING_SAMPLE_BYTES = 48 << 20
MIN_OVERLAP_S = 0.5
MAX_REMEMBERED_LAYERS = 2000  # failed pulls leave layers that no image claims

# Called as downloads begin. Its result is called as they end, for the keys of the blobs that other nodes held
# at the beginning, or None if that is unknown.
PeerLookup = Callable[[], Callable[[], Set[int] | None]]


class Transfer(NamedTuple):
    start_s: float
    end_s: float
    blob: int
    size_bytes: int


class Span(NamedTuple):
    start_s: float
    end_s: float


def no_peers() -> Callable[[], Set[int] | None]:
    """Without a peer-to-peer mirror every layer comes from the registry."""
    return frozenset


class Meter:
    def __init__(self, look_up_peers: PeerLookup = no_peers) -> None:
        self.link = Speed(LINK_HALF_LIFE_S)
        self.peer = Speed(LINK_HALF_LIFE_S)
        self.unpack = Speed(UNPACK_HALF_LIFE_S)
        self.parallel_pulls: bool | None = None
        self._look_up_peers = look_up_peers
        self._held_by_peers: Callable[[], Set[int] | None] | None = None
        self._transfers: list[Transfer] = []
        self._counted_until_s = -math.inf
        self._started_at_s: dict[int, float] = {}  # by blob
        self._downloads: Recent[int, Span] = Recent(MAX_REMEMBERED_LAYERS)  # by blob
        self._unpacks: Recent[int, Span] = Recent(MAX_REMEMBERED_LAYERS)  # by chain
        self._last_pull: Span | None = None

    def transferred(self, transfer: Transfer, *, done: bool) -> None:
        self._transfers.append(transfer)
        self._started_at_s.setdefault(transfer.blob, transfer.start_s)
        if done:
            self._downloads.put(transfer.blob, Span(self._started_at_s.pop(transfer.blob), transfer.end_s))

    def unpacked(self, chain: int, prepared_at_s: float, committed_at_s: float) -> None:
        self._unpacks.put(chain, Span(prepared_at_s, committed_at_s))

    def tick(self, *, downloading: bool) -> None:
        """Call after each round of `transferred`."""
        if not downloading and not self._transfers:
            self._held_by_peers = None
            return
        self._held_by_peers = self._held_by_peers or self._look_up_peers()
        if downloading and sum(transfer.size_bytes for transfer in self._transfers) < RUNNING_SAMPLE_BYTES:
            return
        if (held := self._held_by_peers()) is not None:
            self._sample(self.link, [transfer for transfer in self._transfers if transfer.blob not in held])
            self._sample(self.peer, [transfer for transfer in self._transfers if transfer.blob in held])
        self._counted_until_s = max(transfer.end_s for transfer in self._transfers)
        self._transfers = []
        if not downloading:
            self._held_by_peers, self._counted_until_s = None, -math.inf
            self._started_at_s.clear()

    def listed(self, images: Iterable[HeldImage]) -> None:
        """Only a finished image says which blob was unpacked into which snapshot, and in whose pull."""
        if not self._unpacks:
            return
        pulls = [pull for image in images if (pull := self._claim(image))]
        for pull in sorted(pulls, key=lambda span: span.end_s):
            last, self._last_pull = self._last_pull, pull
            if last and min(last.end_s, pull.end_s) - max(last.start_s, pull.start_s) >= MIN_OVERLAP_S:
                self.parallel_pulls = True

    def _claim(self, image: HeldImage) -> Span | None:
        """Learn from the image's new layers, and return when its large ones were downloading."""
        downloads = []
        for layer in image.layers:
            unpack = self._unpacks.pop(layer.chain, None)
            download = self._downloads.pop(layer.blob, None) if unpack else None
            if unpack and download and layer.size_bytes >= MIN_SAMPLE_BYTES:
                self.unpack.add(layer.size_bytes, unpack.end_s - max(unpack.start_s, download.end_s))
                downloads.append(download)
        if not downloads:
            return None
        return Span(min(span.start_s for span in downloads), max(span.end_s for span in downloads))

    def _sample(self, speed: Speed, transfers: list[Transfer]) -> None:
        size_bytes = sum(transfer.size_bytes for transfer in transfers)
        if size_bytes < MIN_SAMPLE_BYTES:
            return
        busy_s, until_s = 0.0, self._counted_until_s
        for transfer in sorted(transfers):
            busy_s += max(transfer.end_s - max(transfer.start_s, until_s), 0)
            until_s = max(until_s, transfer.end_s)
        speed.add(size_bytes, busy_s)
