"""The cluster as a whole, and each node against it: what the features are made from."""

import numpy as np
from msgspec import Struct

from ldls.scoring.columns import columns
from ldls.scoring.estimate import GC_HIGH, PULL_OVERHEAD_S, Estimate
from ldls.scoring.history import Totals
from ldls.scoring.scores import lowest
from ldls.scoring.view import Floats, View

HALF_BUSY_LOAD = 0.3
HALF_AMPLE_LINKS = 8  # idle links; with fewer, a spare copy takes one that the next pull will need
MOST_DISK_NEED = 10  # times what the disks hold; more makes no difference


class Fleet(Struct):
    """[episode, node] where a name starts with `node_`, and else a `column`. Shares run from 0 to 1."""

    node_s_per_byte: Floats  # to download and unpack
    node_load: Floats
    node_turnover: Floats  # recent pulls over disk size
    size: Floats
    s_per_byte: Floats  # this and the next four are means
    slots: Floats
    load: Floats
    turnover: Floats
    pulling: Floats
    best_s_per_byte: Floats
    cpu_spread: Floats  # how much longer work takes on the average node than on the fastest
    copies: Floats  # nodes that hold the pod's images or are pulling them
    racing: Floats  # whether any is pulling them
    busyness: Floats  # share
    idle_links: Floats  # share, and lower where they are few
    burst_size: Floats
    novelty: Floats  # the odds that a burst brings an image that no node has
    disk_pressure: Floats  # share: the chance that the layers to come will not fit
    unit_s: Floats  # an average image's pull


def survey(
    view: View, estimate: Estimate, totals: Totals, pulled_bytes: Floats, image_bytes: Floats
) -> Fleet:
    node_s_per_byte = np.reciprocal(view.link_bytes_per_s) + np.reciprocal(view.unpack_bytes_per_s)
    node_load = view.node_load()
    node_turnover = pulled_bytes / view.disk_bytes
    warm = estimate.absent_images == 0
    by_node = np.array(
        [
            *(node_s_per_byte, np.reciprocal(view.cpu_ghz), view.slots, node_load, node_turnover),
            *(view.pulls > 0, view.disk_bytes, view.disk_used_bytes, warm, warm * view.wait_s, view.alive),
        ]
    )
    *sums, disk_bytes, used_bytes, copies, waits_s, size = columns(np.vecdot(by_node, by_node[-1]))
    s_per_byte, s_per_gcycle, slots, load, turnover, pulling = (total / size for total in sums)
    best_s_per_byte, best_s_per_gcycle = columns(lowest(by_node[:2], view.alive)[:, :, 0])

    idle_nodes = size * (1 - pulling)
    novelty: Floats = totals.novel_bursts / (2 + totals.bursts - totals.novel_bursts)
    # While most images are new, far more bytes are still to come than have come so far.
    disk_need = (used_bytes + 2 * novelty * totals.novel_bytes) / (GC_HIGH * disk_bytes)
    overflow = np.minimum(disk_need, MOST_DISK_NEED) ** 4
    mean_image_bytes = (totals.burst_bytes + image_bytes) / (totals.bursts + 1)
    unit_s: Floats = PULL_OVERHEAD_S + mean_image_bytes * s_per_byte
    return Fleet(
        node_s_per_byte=node_s_per_byte,
        node_load=node_load,
        node_turnover=node_turnover,
        size=size,
        s_per_byte=s_per_byte,
        slots=slots,
        load=load,
        turnover=turnover,
        pulling=pulling,
        best_s_per_byte=best_s_per_byte,
        cpu_spread=abs(s_per_gcycle / best_s_per_gcycle - 1),
        copies=copies,
        racing=np.sign(waits_s),
        busyness=load / (load + HALF_BUSY_LOAD),
        idle_links=(1 - pulling) * idle_nodes / (idle_nodes + HALF_AMPLE_LINKS),
        burst_size=(totals.pods + 1) / (totals.bursts + 1),
        novelty=novelty,
        disk_pressure=overflow / (1 + overflow),
        unit_s=unit_s,
    )
