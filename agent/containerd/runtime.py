"""containerd as a Runtime."""

import math
import time
from collections import Counter
from pathlib import Path

from agent.containerd import api_pb2 as api
from agent.containerd.client import Client, NotFoundError, seconds
from agent.containerd.images import ImageReader
from agent.containerd.progress import Progress, is_digest
from agent.events import Events
from agent.rates.meter import Meter
from agent.runtime import Holdings, RuntimeUnavailableError
from ldls.images.layers import key_of
from ldls.images.platforms import Platform

EAGER_POLL_S, BUSY_POLL_S, IDLE_POLL_S = 0.04, 0.5, 2.0
POLL_SHARE = 1 / 8  # of the time since an unpack was prepared

_SNAPSHOTTER_FOLDER = "io.containerd.snapshotter.v1."
_SNAPSHOTTER_LABEL = "containerd.io/gc.ref.snapshot."
_CONFIGS_ASKED = 20


def poll_after_s(since_prepare_s: float, *, downloading: bool) -> float:
    """A download has to be seen once while it runs, and it starts just after its snapshot is prepared.

    Polls then thin out, since a download that falls between two is short beside the time already measured.
    """
    return min(max(since_prepare_s * POLL_SHARE, EAGER_POLL_S), BUSY_POLL_S if downloading else IDLE_POLL_S)


class Containerd:
    def __init__(self, socket: Path, platform: Platform, meter: Meter) -> None:
        self._client = Client(socket)
        try:
            self.name = f"containerd://{self._client.version()}"
            self._events = Events(self._client.subscribe())
            self._progress = Progress(self._client, meter)
        except RuntimeUnavailableError:
            self.close()
            raise
        self._reader = ImageReader(self._client, platform)
        self._awaited: set[int] = set()  # chain keys that a listed image has no snapshot for
        self._unpack_seen_at_s = -math.inf

    def close(self) -> None:
        self._client.close()

    def holdings(self) -> Holdings:
        # Records first: whatever they point at was written before them.
        records, blobs = self._client.images(), self._client.blob_digests()
        images = self._reader.images(records, blobs)
        snapshots = frozenset(key_of(name) for name in self._snapshot_names() if is_digest(name))
        layers = [layer for image in images for layer in image.layers]
        self._awaited = {layer.chain for layer in layers} - snapshots
        layer_blobs = frozenset(layer.blob for layer in layers).intersection(map(key_of, blobs))
        return Holdings(images, snapshots, layer_blobs)

    def wait(self, timeout_s: float) -> bool:
        since_prepare_s = time.monotonic() - self._unpack_seen_at_s
        poll_s = poll_after_s(since_prepare_s, downloading=self._progress.downloading)
        changes = [self._note(event) for event in self._events.take(min(timeout_s, poll_s))]
        self._progress.poll(time.time())
        return any(changes)

    def _note(self, event: api.Event) -> bool:
        """Whether the event is worth a new list. Containers' own snapshots and half-done pulls are not."""
        if not event.topic.startswith("/snapshot/"):
            return event.topic != "/content/create"
        snapshot = api.SnapshotEvent.FromString(event.event.value)
        if event.topic == "/snapshot/prepare" and snapshot.key.startswith("extract-"):
            self._unpack_seen_at_s = time.monotonic()
            self._progress.prepared(snapshot, seconds(event.timestamp))
        elif event.topic == "/snapshot/commit":
            self._progress.committed(snapshot, seconds(event.timestamp))
            # An import makes the record first and unpacks afterwards.
            return bool(is_digest(snapshot.name)) and key_of(snapshot.name) in self._awaited
        return event.topic == "/snapshot/remove" and bool(is_digest(snapshot.key))

    def _snapshot_names(self) -> list[str]:
        """Snapshots of the snapshotter that pods use. Those of any other save nothing."""
        snapshotter = self._configured_snapshotter() or self._commonest_snapshotter()
        try:
            return self._client.committed_snapshots(snapshotter) if snapshotter else []
        except NotFoundError:
            return []  # a snapshotter that has never been used has no database to walk

    def _configured_snapshotter(self) -> str:
        for mountpoint in self._client.image_filesystems()[:1]:
            return mountpoint.partition(_SNAPSHOTTER_FOLDER)[2].partition("/")[0]
        return ""

    def _commonest_snapshotter(self) -> str:
        """For a proxy snapshotter with a folder of its own: unpacking names it in a label on the config."""
        configs = map(self._client.blob, self._reader.configs()[-_CONFIGS_ASKED:])
        labels = (label for config in configs if config for label in config.labels)
        counts = Counter(label for label in labels if label.startswith(_SNAPSHOTTER_LABEL))
        return max(sorted(counts), key=counts.__getitem__, default="").removeprefix(_SNAPSHOTTER_LABEL)
