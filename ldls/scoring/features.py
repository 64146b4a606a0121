"""The state encoding: what the network reads for each node. No feature names a layer or a node.

*Amounts* are seconds, in units of an average image's pull. *Traits* are ratios and counts. Neither
depends on the size of the fleet or of its images, so one policy fits any cluster.
"""

from dataclasses import dataclass

import numpy as np

from ldls.scoring.estimate import GC_HIGH, PULL_OVERHEAD_S, Estimate
from ldls.scoring.history import History
from ldls.scoring.view import Floats, View

ENCODING_VERSION = 1
HORIZON_BURSTS = 100  # a layer wanted once in this many bursts counts as half certain to be wanted again
EVICTION_ROOM_IMAGES = 5  # with room for this many average images, half of new bytes count as evicting

AMOUNTS = (
    "queue",  # lost to other pulls (Eq. 13)
    "pull",  # download and unpack (Eq. 13)
    "compute",  # above the fastest node's (Eq. 2)
    "backlog",  # the node's whole pull queue, if this pod joins it (Eq. 10)
    "missing",  # bytes, at the fleet's mean rate
    "duplicate",  # of those, the ones that another node has
    "evicted",  # bytes that garbage collection would remove to make room
    "worth",  # missing bytes, by their demand and their scarcity
    "pull_worth",  # the pull, by the image's demand
    "compute_worth",  # slow compute that later pods would meet in following the image here
    "relied_on",  # what pods would have to pull, were the node out of slots
    "relied_on_per_slot",
    "claimed_per_slot",  # the load that the node's images usually bring, over its free slots
    "clash",  # that load, if this image moves in beside it
    "overflow",  # a second pull, should the image's next pods find no slot here
    "unit",
)
NODE_TRAITS = (
    "load",
    "slot_share",  # of the free slots, what the pod takes
    "needs_pull",
    "pulls",
    "slowness",  # seconds a byte, over the fleet's mean
    "cpu_slowness",
    "evicted_share",
    "disk_room",  # in average images
    "claimed_load",  # the load that the node's images usually bring
    "siblings",
    "parallel",
)
CLUSTER_TRAITS = (
    "popularity",
    "expected_pods",  # of this image at one time, in nodes
    "copies",
    "warm_slots",  # free, on nodes with the image
    "repeat",
    "burst_size",
    "experience",
    "fleet_size",
    "fleet_slots",
    "fleet_load",
    "fleet_disk_room",
    "fleet_pulling",
    "image_size",
    "run_time",
    "overhead",
)
FEATURES = (*AMOUNTS, *NODE_TRAITS, *CLUSTER_TRAITS)
# What the paper's Eq. 13 does not have: the features about later pods.
LOOK_AHEAD = (
    *("duplicate", "evicted", "worth", "pull_worth", "compute_worth", "relied_on", "relied_on_per_slot"),
    *("claimed_per_slot", "clash", "overflow", "evicted_share"),
    *("claimed_load", "popularity", "expected_pods", "copies", "warm_slots", "repeat", "burst_size"),
)


@dataclass(slots=True)
class Encoded:
    features: Floats  # [feature, episode, node], none negative
    unit_s: Floats  # [episode, 1]


def encode(view: View, estimate: Estimate, history: History) -> Encoded:
    features = np.empty((len(FEATURES), *view.slots.shape), np.float32)
    out = dict(zip(FEATURES, features, strict=True))

    s_per_byte = 1 / view.link_bytes_per_s + 1 / view.unpack_bytes_per_s
    s_per_gcycle = 1 / view.cpu_ghz
    load = np.maximum(1 - view.free_slots / view.slots, 0)
    needs_pull = np.minimum(estimate.pulls, 1)
    room_bytes = np.maximum(GC_HIGH * view.disk_bytes - view.disk_used_bytes, 0)
    warm = (view.layer_is_record[:, None] @ view.absent)[:, 0] == 0
    by_node = (
        *(s_per_byte, s_per_gcycle, load, view.slots, room_bytes),
        *(view.pulls > 0, warm, warm * np.maximum(view.free_slots, 0)),
    )
    nodes = view.alive.sum(axis=1, keepdims=True, dtype=np.float32)
    means = np.einsum("fen,en->fe", np.array(by_node), view.alive / nodes)[:, :, None]
    (
        mean_s_per_byte,
        mean_s_per_gcycle,
        mean_load,
        mean_slots,
        mean_room_bytes,
        pulling,
        warm_share,
        warm_slots,
    ) = means

    pods, bursts, burst_bytes = history.totals()[:, :, None]
    image_bytes = view.layer_bytes.sum(axis=1, keepdims=True)
    mean_image_bytes = (burst_bytes + image_bytes) / (bursts + 1) + 1
    unit_s = PULL_OVERHEAD_S + mean_image_bytes * mean_s_per_byte
    demand = history.demand(view)
    wanted = demand / (demand + 1 / HORIZON_BURSTS)
    records = view.layer_is_record / np.maximum(view.layer_is_record.sum(axis=1, keepdims=True), 1)
    image_demand = (demand * records).sum(axis=1, keepdims=True)
    popularity = image_demand / (image_demand + 1 / HORIZON_BURSTS)
    worth_bytes = (view.layer_bytes * wanted / np.square(1 + estimate.copies))[:, None] @ view.absent
    claim, relied_on_bytes = history.dependence().swapaxes(0, 1)
    busy_nodes = mean_load * nodes
    slot_share = 1 / np.maximum(view.free_slots, 1)
    fastest_s = np.where(view.alive, estimate.compute_s, np.inf).min(axis=1, keepdims=True)
    compute_s = np.maximum(estimate.compute_s - fastest_s, 0)
    # A disk that garbage collection holds near its threshold loses a byte for each that it gains.
    disk_room = np.maximum(room_bytes - estimate.missing_bytes, 0) / mean_image_bytes
    evicted_share = 1 / (1 + np.square(disk_room / EVICTION_ROOM_IMAGES))
    claimed_load = claim * busy_nodes

    out["queue"][:] = estimate.queue_s
    out["pull"][:] = estimate.pull_s
    out["compute"][:] = compute_s
    out["backlog"][:] = view.queue_s * needs_pull
    out["missing"][:] = estimate.missing_bytes * mean_s_per_byte
    out["duplicate"][:] = estimate.duplicate_bytes * mean_s_per_byte
    out["evicted"][:] = out["missing"] * evicted_share
    out["worth"][:] = worth_bytes[:, 0] * mean_s_per_byte
    out["pull_worth"][:] = estimate.pull_s * popularity
    out["compute_worth"][:] = compute_s * needs_pull * popularity
    out["relied_on"][:] = relied_on_bytes * (mean_s_per_byte * nodes)
    out["relied_on_per_slot"][:] = out["relied_on"] * slot_share
    out["claimed_per_slot"][:] = claimed_load * slot_share * unit_s
    out["clash"][:] = claimed_load * needs_pull * unit_s
    out["overflow"][:] = needs_pull * slot_share * (image_bytes * mean_s_per_byte)
    out["unit"][:] = unit_s
    features[: len(AMOUNTS)] /= unit_s

    out["load"][:] = load
    out["slot_share"][:] = slot_share
    out["needs_pull"][:] = needs_pull
    out["pulls"][:] = view.pulls
    out["slowness"][:] = s_per_byte / mean_s_per_byte
    out["cpu_slowness"][:] = s_per_gcycle / mean_s_per_gcycle
    out["evicted_share"][:] = evicted_share
    out["disk_room"][:] = disk_room
    out["claimed_load"][:] = claimed_load
    out["siblings"][:] = view.siblings
    out["parallel"][:] = view.parallel

    cluster = (
        *(popularity, image_demand * busy_nodes, warm_share * nodes, warm_slots * nodes),
        *(history.repeats(view)[:, None], (pods + 1) / (bursts + 1), bursts),
        *(nodes, mean_slots, mean_load, mean_room_bytes / mean_image_bytes, pulling),
        image_bytes / mean_image_bytes,
        *(view.run_gcycles[:, None] * mean_s_per_gcycle / unit_s, PULL_OVERHEAD_S / unit_s),
    )
    features[-len(CLUSTER_TRAITS) :] = np.array(cluster)
    return Encoded(features, unit_s)
