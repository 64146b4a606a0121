"""The state encoding: what the network reads for each node. No feature names a layer or a node.

*Amounts* are seconds, in units of an average image's pull. *Traits* are ratios and counts. Neither
depends on the size of the fleet or of its images, so one policy fits any cluster.
"""

from dataclasses import dataclass

import numpy as np

from ldls.scoring.estimate import GC_HIGH, PULL_OVERHEAD_S, Estimate
from ldls.scoring.history import History
from ldls.scoring.scores import lowest
from ldls.scoring.view import Bools, Floats, View

ENCODING_VERSION = 1
HORIZON_BURSTS = 100  # a layer wanted once in this many bursts counts as half certain to be wanted again
EVICTION_ROOM_IMAGES = 5  # with room for this many average images, half of new bytes count as evicting
LEAST_TURNOVER = 0.3  # disks that turn over much less than this have no churn to compare
MOST_RELIED_ON = 4  # average pulls; once a full node's images are copied elsewhere, the harm is over
HALF_BUSY_LOAD = 0.3

AMOUNTS = (
    "queue",  # lost to other pulls, before a pull of its own (Eq. 13)
    "pull",  # download and unpack (Eq. 13)
    "compute",  # above the fastest node's (Eq. 2)
    "backlog",  # the node's whole pull queue, if this pod joins it (Eq. 10)
    "contention",  # the pull, by the share of links in use
    "missing",  # bytes, at the fleet's mean rate
    "duplicate",  # of those, the ones that another node has
    "evicted",  # bytes that garbage collection would remove to make room
    "churned",  # missing bytes, by how fast the disk turns over: a fast one evicts what is still in use
    "waiting",  # for this image's pull, where slots are busy and links idle: a spare copy would be free
    "displacing",  # the slots that the image will use, by the speed of the link that they keep from others
    "loaded",  # the node's load, in a busy fleet
    "worth",  # missing bytes, by their demand and their scarcity
    "pull_worth",  # the pull, by the image's demand
    "compute_worth",  # slow compute that later pods would meet in following the image here
    "relied_on",  # what pods would have to pull, were the node out of slots
    "relied_on_per_slot",
    "blocking",  # the same, by the chance that the node's other slots fill too
    "claimed_per_slot",  # the load that the node's images usually bring, over its free slots
    "clash",  # that load, if this image moves in beside it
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
    "turnover",  # recent pulls over disk size, against the fleet's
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
    *("duplicate", "evicted", "churned", "worth", "pull_worth", "compute_worth", "relied_on"),
    *("relied_on_per_slot", "blocking", "claimed_per_slot", "clash"),
    *("waiting", "displacing", "evicted_share", "turnover", "disk_room", "claimed_load"),
    *("popularity", "expected_pods", "copies", "warm_slots", "repeat", "burst_size", "fleet_disk_room"),
)


@dataclass(slots=True)
class Encoded:
    features: Floats  # [feature, episode, node], none negative
    unit_s: Floats  # [episode, 1]


def encode(view: View, estimate: Estimate, history: History) -> Encoded:
    s_per_byte = np.reciprocal(view.link_bytes_per_s) + np.reciprocal(view.unpack_bytes_per_s)
    s_per_gcycle = np.reciprocal(view.cpu_ghz)
    load = np.maximum(1 - view.free_slots / view.slots, 0)
    room_bytes = np.maximum(GC_HIGH * view.disk_bytes - view.disk_used_bytes, 0)
    turnover = history.pulled_bytes() / view.disk_bytes
    warm = estimate.absent_images == 0
    nodes, mean = _fleet_means(
        view,
        s_per_byte=s_per_byte,
        s_per_gcycle=s_per_gcycle,
        load=load,
        slots=view.slots,
        room_bytes=room_bytes,
        turnover=turnover,
        pulling=view.pulls > 0,
        warm=warm,
        warm_slots=warm * np.maximum(view.free_slots, 0),
    )

    # The pod's images, against those of earlier pods.
    pods, bursts, burst_bytes = history.totals()[:, :, None]
    image_bytes = view.layer_bytes.sum(axis=1, keepdims=True)
    mean_image_bytes = (burst_bytes + image_bytes) / (bursts + 1) + 1
    unit_s = PULL_OVERHEAD_S + mean_image_bytes * mean["s_per_byte"]
    units_per_byte = mean["s_per_byte"] / unit_s
    demand = history.demand(view)
    wanted = demand / (demand + 1 / HORIZON_BURSTS)
    image_demand = (demand * view.layer_is_record).max(axis=1, keepdims=True)
    popularity = image_demand / (image_demand + 1 / HORIZON_BURSTS)
    busy_nodes, warm_slots = mean["load"] * nodes, mean["warm_slots"] * nodes
    expected_nodes = image_demand * busy_nodes
    busyness = mean["load"] / (mean["load"] + HALF_BUSY_LOAD)
    copies = mean["warm"] * nodes
    claim_of_copy = np.minimum(expected_nodes / (copies + 1) + 1 / mean["slots"], 1)

    # The pod on each node.
    needs_pull = np.minimum(estimate.pulls, 1)
    free_slots = np.maximum(view.free_slots, 1)
    slot_share = 1 / free_slots
    pull, missing = estimate.pull_s / unit_s, estimate.missing_bytes * units_per_byte
    queue, slowness = estimate.queue_s / unit_s, s_per_byte / mean["s_per_byte"]
    compute = np.maximum(estimate.compute_s - lowest(estimate.compute_s, view.alive), 0) / unit_s
    worth_bytes = (view.layer_bytes * wanted / np.square(1 + estimate.copies))[:, None] @ view.absent
    claim, relied_on_bytes = history.dependence().swapaxes(0, 1)
    claimed_load, relied_on = claim * busy_nodes, relied_on_bytes * (units_per_byte * nodes)
    relied_on /= 1 + relied_on / MOST_RELIED_ON
    usual_load = (claimed_load + mean["load"] + 0.01) / 2
    disk_room = np.maximum(room_bytes - estimate.missing_bytes, 0) / mean_image_bytes
    # A disk that garbage collection holds near its threshold loses a byte for each that it gains.
    evicted_share = 1 / (1 + np.square(disk_room / EVICTION_ROOM_IMAGES))
    turnover /= mean["turnover"] + LEAST_TURNOVER

    # Constant factors only bring the prices to a like size, which the search needs.
    by_node = {
        "queue": queue * needs_pull,
        "pull": pull,
        "compute": compute,
        "backlog": view.queue_s * needs_pull / unit_s,
        "contention": 3 * pull * mean["pulling"],
        "missing": missing,
        "duplicate": estimate.duplicate_bytes * units_per_byte,
        "evicted": 3 * missing * evicted_share,
        "churned": 2 * missing * turnover * np.sqrt(evicted_share),
        "waiting": 3 * queue * (1 - needs_pull) * (busyness * np.square(1 - mean["pulling"])),
        "displacing": needs_pull * (busyness * claim_of_copy) / slowness,
        "loaded": load * busyness / 2,
        "worth": worth_bytes[:, 0] * units_per_byte,
        "pull_worth": pull * popularity,
        "compute_worth": compute * needs_pull * popularity,
        "relied_on": relied_on,
        "relied_on_per_slot": relied_on * slot_share,
        "blocking": relied_on * np.minimum(usual_load, 0.9) ** (free_slots - 1),
        "claimed_per_slot": claimed_load * slot_share,
        "clash": np.square(np.minimum(claimed_load, 1.5)) * needs_pull,
        "unit": view.alive,
        "load": load,
        "slot_share": slot_share,
        "needs_pull": needs_pull,
        "pulls": view.pulls,
        "slowness": slowness,
        "cpu_slowness": s_per_gcycle / mean["s_per_gcycle"],
        "evicted_share": evicted_share,
        "turnover": turnover,
        "disk_room": disk_room,
        "claimed_load": claimed_load,
        "siblings": view.siblings,
        "parallel": view.parallel,
    }
    by_cluster = {
        "popularity": popularity,
        "expected_pods": expected_nodes,
        "copies": copies,
        "warm_slots": warm_slots,
        "repeat": history.repeats(view)[:, None],
        "burst_size": (pods + 1) / (bursts + 1),
        "experience": bursts,
        "fleet_size": nodes,
        "fleet_slots": mean["slots"],
        "fleet_load": mean["load"],
        "fleet_disk_room": mean["room_bytes"] / mean_image_bytes,
        "fleet_pulling": mean["pulling"],
        "image_size": image_bytes / mean_image_bytes,
        "run_time": view.run_gcycles[:, None] * mean["s_per_gcycle"] / unit_s,
        "overhead": PULL_OVERHEAD_S / unit_s,
    }
    features = np.empty((len(FEATURES), *view.slots.shape), np.float32)
    features[: len(by_node)] = [by_node[name] for name in FEATURES[: len(by_node)]]
    features[len(by_node) :] = np.array([by_cluster[name] for name in CLUSTER_TRAITS])
    return Encoded(features, unit_s)


def _fleet_means(view: View, **by_node: Floats | Bools) -> tuple[Floats, dict[str, Floats]]:
    """The number of nodes, and each array's mean over them. All are [episode, 1]."""
    nodes = view.alive.sum(axis=1, keepdims=True, dtype=np.float32)
    means = np.vecdot(np.array(list(by_node.values())), view.alive / nodes)
    return nodes, dict(zip(by_node, means[:, :, None], strict=True))
