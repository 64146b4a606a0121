"""Follows containerd's downloads and unpacks, and tells the meter.

Every time is containerd's own, so a late poll loses no precision.
"""

import re
from typing import NamedTuple

from agent.containerd import api_pb2 as api
from agent.containerd.client import Client, seconds
from agent.rates.meter import Meter, Transfer
from ldls.cluster.recent import Recent
from ldls.images.layers import key_of
from ldls.images.reference import DIGEST_PATTERN

# An abandoned download stays listed for a day. One that is still for this long is taken to be one.
STALLED_S = 60.0
MAX_OPEN_UNPACKS = 1000  # a failed unpack is never committed

# An ingest's `expected` field stays empty, and imports use other prefixes.
_LAYER_REF = re.compile(rf"layer-(?:.*@)?({DIGEST_PATTERN})")
is_digest = re.compile(DIGEST_PATTERN).fullmatch


class _Mark(NamedTuple):
    offset_bytes: int
    at_s: float


class Progress:
    def __init__(self, client: Client, meter: Meter) -> None:
        self.downloading = False
        self._client = client
        self._meter = meter
        self._prepared_at_s: Recent[str, float] = Recent(MAX_OPEN_UNPACKS)
        # What happened before the agent came is unknown, so those downloads count from here.
        self._marks = {digest: _mark(ingest) for digest, ingest in self._layer_ingests().items()}

    def poll(self, now_s: float) -> None:
        """containerd sends no progress events."""
        ingests = self._layer_ingests()
        for digest in self._marks.keys() - ingests.keys():
            last = self._marks.pop(digest)
            if blob := self._client.blob(digest):
                self._moved(digest, last, _Mark(blob.size, seconds(blob.created_at)), done=True)
        for digest, ingest in ingests.items():
            last = self._marks.setdefault(digest, _Mark(0, seconds(ingest.started_at)))
            if ingest.offset != last.offset_bytes:
                self._marks[digest] = _mark(ingest)
                self._moved(digest, last, self._marks[digest], done=False)
        self.downloading = any(now_s - mark.at_s < STALLED_S for mark in self._marks.values())
        self._meter.tick(downloading=self.downloading)

    def prepared(self, snapshot: api.SnapshotEvent, at_s: float) -> None:
        self._prepared_at_s.put(snapshot.key, at_s)

    def committed(self, snapshot: api.SnapshotEvent, at_s: float) -> None:
        prepared_at_s = self._prepared_at_s.pop(snapshot.key, None)
        if prepared_at_s is not None and is_digest(snapshot.name):
            self._meter.unpacked(key_of(snapshot.name), prepared_at_s, at_s)

    def _moved(self, digest: str, last: _Mark, new: _Mark, *, done: bool) -> None:
        if new.offset_bytes >= last.offset_bytes and 0 <= new.at_s - last.at_s < STALLED_S:
            moved_bytes = new.offset_bytes - last.offset_bytes
            self._meter.transferred(Transfer(last.at_s, new.at_s, key_of(digest), moved_bytes), done=done)

    def _layer_ingests(self) -> dict[str, api.Ingest]:
        matches = ((_LAYER_REF.fullmatch(ingest.ref), ingest) for ingest in self._client.ingests())
        return {match[1]: ingest for match, ingest in matches if match}


def _mark(ingest: api.Ingest) -> _Mark:
    return _Mark(ingest.offset, seconds(ingest.updated_at))
