"""How long a pod would take to start and to finish on each node (the paper's Eq. 1-3, 13, 17, 18)."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from ldls.scoring.view import Floats, View

PULL_OVERHEAD_S = 1.0  # resolving the name and reading the manifest
CONTAINER_START_S = 1.0
UNPACK_NOISE = 1.3  # the ratio by which like nodes' measured unpack rates may differ from the median
GC_HIGH, GC_LOW = 0.85, 0.80  # past the first share of its disk, a kubelet removes images down to the second


class Estimate(Struct):
    """Arrays are [episode, node], but for `copies`."""

    copies: Floats  # [episode, layer]: nodes that hold the layer or have it booked
    missing_bytes: Floats  # to unpack
    download_bytes: Floats  # the part of those to download first
    duplicate_bytes: Floats  # the part of those that another node has
    absent_images: Floats
    pulls: Floats
    download_s: Floats
    unpack_s: Floats
    pull_s: Floats  # overhead, download and unpack, with the node to itself
    queue_s: Floats  # lost to other pods' pulls
    start_s: Floats
    compute_s: Floats

    @property
    def finish_s(self) -> Floats:
        return self.start_s + self.compute_s


def estimate(view: View) -> Estimate:
    episodes, layers, nodes = view.absent.shape
    copies = nodes - view.absent @ _ones(nodes)
    if view.foreign is not None:
        copies -= view.foreign @ _ones(nodes)
    weights = np.empty((episodes, 3, layers), np.float32)
    weights[:, 0] = view.layer_bytes
    weights[:, 1] = view.layer_bytes * (copies > 0)
    weights[:, 2] = view.layer_is_record
    sums: Floats = weights @ view.absent
    missing_bytes, duplicate_bytes, absent_images = sums[:, 0], sums[:, 1], sums[:, 2]
    download_bytes = missing_bytes
    if view.blob_only is not None:
        sums = weights[:, :2] @ (view.absent - view.blob_only)
        download_bytes, duplicate_bytes = sums[:, 0], sums[:, 1]

    pulls = np.maximum(absent_images, view.always_pulls[:, None])
    download_s = (download_bytes - duplicate_bytes) / view.link_bytes_per_s
    download_s += duplicate_bytes / view.peer_bytes_per_s
    unpack_s = missing_bytes / view.unpack_bytes_per_s
    transfer_s = download_s + unpack_s
    pull_s = transfer_s + PULL_OVERHEAD_S * pulls

    # A serial kubelet finishes its whole queue first. On a parallel one, each other pull takes as much
    # of the link as this one does, until it is done. Only a pod whose images are all there skips the queue.
    shared_s = np.minimum(view.queue_s, view.pulls * transfer_s)
    queue_s = np.maximum(
        np.where(view.parallel, shared_s, view.queue_s * (pulls + view.wait_s > 0)), view.wait_s
    )
    return Estimate(
        copies=copies,
        missing_bytes=missing_bytes,
        download_bytes=download_bytes,
        duplicate_bytes=duplicate_bytes,
        absent_images=absent_images,
        pulls=pulls,
        download_s=download_s,
        unpack_s=unpack_s,
        pull_s=pull_s,
        queue_s=queue_s,
        start_s=queue_s + pull_s + CONTAINER_START_S,
        compute_s=view.run_gcycles[:, None] / view.cpu_ghz,
    )


def pooled_unpack(measured_bytes_per_s: Floats, median_bytes_per_s: float) -> Floats:
    """The rate depends on the files that a node happened to unpack, so one near the median is taken as it."""
    high, low = median_bytes_per_s * UNPACK_NOISE, median_bytes_per_s / UNPACK_NOISE
    near = (low < measured_bytes_per_s) & (measured_bytes_per_s < high)
    return np.where(near, np.float32(median_bytes_per_s), measured_bytes_per_s)


@lru_cache(maxsize=8)
def _ones(nodes: int) -> Floats:
    return np.ones(nodes, np.float32)
