"""The state encoding. No feature names a layer or a node, so one policy fits any cluster.

An *amount* is some harm that placing the pod on a node may do, in seconds. A *trait* is a ratio or a count
that describes the cluster, or the demand for the pod's images. The policy reads the traits, and sets a price
on each amount.
"""

import numpy as np
from msgspec import Struct

from ldls.scoring.columns import column, columns
from ldls.scoring.estimate import GC_HIGH, Estimate
from ldls.scoring.fleet import Fleet, survey
from ldls.scoring.history import FULL_POWER, History, Outlook, Totals
from ldls.scoring.scores import lowest
from ldls.scoring.view import Floats, View

ENCODING_VERSION = 2
HORIZON_BURSTS = 100  # a layer wanted once in this many bursts counts as half certain to be wanted again
TELLING_BURSTS = 30  # among fewer, every image looks popular
LEAST_TURNOVER = 0.3  # disks that turn over much less than this have no churn to compare
MOST_RELIED_ON = 4  # average pulls; once a full node's images are copied elsewhere, the harm is over
PEAK_MARGIN = 3.3  # copies for a peak, over those that its pods would fill; other pods hold slots there too
PAYBACK_PODS = 2000  # a copy for the next peak pays only in a cluster that goes on for about this long
LEAST_LOG_CHANCE = -30  # as good as none; arithmetic that underflows is many times slower

# The paper's Eq. 13, and load.
PRESENT = (
    "queue",  # lost to other pulls, before a pull of its own
    "wait",  # for a pull of its images that is under way
    "compute",  # above the fastest node's (Eq. 2)
    "warm_compute",  # above the fastest that has the images: a gain that costs no pull
    "joining",  # the pull, on a link that is in use
    "loaded",  # the node's load, in a busy fleet
)
# What the placement does to later pods.
LOOK_AHEAD = (
    # Links
    "followers",  # a late start, which the rest of the burst will wait for too
    "racing",  # a late start, for a second pull of the same images
    "long_pull",  # link time, where others want it; a long pull holds up more of them
    "duplicate",  # bytes that another node has, where links are few or busy
    "late_duplicate",  # the same bytes, once the fleet has settled
    # Copies
    "one_off",  # the pull, if the images will not be wanted again
    "slow_home",  # slow compute that later pods would meet in following the images here
    "uncopied",  # scarce layers in demand, of which this placement makes no copy
    "short",  # making no copy, when the images have too few for their pods
    "exposed",  # the same, in a quiet fleet that these images have found full before
    "idle_wait",  # waiting for a pull, when a spare copy would come free
    # Slots
    "relied_on",  # what other pods would have to pull, were the node out of slots
    "blocking",  # the same, by the chance that the node's other slots fill too
    "moving_in",  # the same, by the load that these images will bring
    "blocked",  # pulling these images again, by that same chance
    "claimed_slot",  # the load that the node's images usually bring, over its free slots
    "clash",  # that load, if these images move in beside it
    "fast_slot",  # a slot on a fast link, which a large pull could have used
    "fast_home",  # the slots there that these images will keep using
    # Disks
    "churned",  # missing bytes, by how fast the disk turns over: a fast one evicts what is still in use
    "filling",  # missing bytes, by how full the disk is
    "stored_twice",  # bytes that another node has
)
AMOUNTS = (*PRESENT, *LOOK_AHEAD)
PRESENT_TRAITS = ("size", "slots", "load", "pulling", "link_spread", "compute_spread")
LOOK_AHEAD_TRAITS = ("experience", "followers_per_burst", "novelty", "disk_pressure", "demand")
TRAITS = (*PRESENT_TRAITS, *LOOK_AHEAD_TRAITS)
FEATURES = (*AMOUNTS, *TRAITS)


class Encoded(Struct):
    """An amount is kept as two factors, since the one that all nodes share is far cheaper to work with."""

    base_s: Floats  # [episode, node]: the start, and the compute time that no node can beat
    by_node: Floats  # [amount, episode, node]
    by_cluster: Floats  # [episode, amount]
    traits: Floats  # [episode, trait]
    unit_s: Floats  # a `column`: an average image's pull

    def cost_s(self, prices: Floats) -> Floats:
        """[episode, node], from [episode, amount]."""
        charged_s: Floats = (prices * self.by_cluster)[:, None] @ self.by_node.swapaxes(0, 1)
        return self.base_s + charged_s[:, 0]

    def features(self) -> Floats:
        """[feature, episode, node], none negative. The amounts are in average pulls."""
        amounts = self.by_node * self.by_cluster.T[:, :, None] / self.unit_s
        traits = np.broadcast_to(self.traits.T[:, :, None], (len(TRAITS), *amounts.shape[1:]))
        features: Floats = np.maximum(np.concatenate([amounts, traits]), 0)
        return features


def encode(view: View, estimate: Estimate, history: History) -> Encoded:
    totals, outlook = history.totals(), history.outlook(view)
    image_bytes = column(view.layer_bytes.sum(axis=1))
    if view.foreign is not None:  # the layers are those of every platform on offer
        image_bytes -= column((view.layer_bytes[:, None] @ view.foreign).max(axis=(1, 2)))
    fleet = survey(view, estimate, totals, outlook.pulled_bytes, image_bytes)
    s_per_byte, unit_s = fleet.s_per_byte, fleet.unit_s

    # The pod's images, against those of earlier pods.
    demand = outlook.image_demand
    popularity = demand / (demand + 1 / HORIZON_BURSTS)
    image_s = image_bytes * s_per_byte
    busy_nodes = fleet.load * fleet.size
    usual_pods = demand * busy_nodes * fleet.slots
    nodes_needed = (usual_pods + fleet.burst_size + (usual_pods * fleet.burst_size) ** 0.5) / fleet.slots
    shortage = nodes_needed**2 / (nodes_needed**2 + fleet.copies**2 / 2)
    load_of_copy = np.minimum(demand * busy_nodes / (fleet.copies + 1) + 1 / fleet.slots, 1)
    wanted = outlook.demand / (outlook.demand + 1 / HORIZON_BURSTS)
    worth_bytes = view.layer_bytes * wanted / np.square(1 + estimate.copies)

    # The pod on each node.
    cold = np.minimum(estimate.absent_images, 1)
    warm = 1 - cold
    least = lowest(
        np.array([estimate.compute_s, estimate.compute_s, estimate.start_s]),
        np.array([view.alive, view.feasible > cold, view.feasible]),
    )
    fastest_s, fastest_warm_s, soonest_s = columns(least[:, :, 0])
    compute_s = estimate.compute_s - fastest_s
    late_s, wait_s = cold * (estimate.start_s - soonest_s), warm * estimate.queue_s
    free_slots = np.maximum(view.free_slots, 1)
    claimed_load = outlook.claim * busy_nodes
    relied_on_s = outlook.relied_on_bytes * (s_per_byte * fleet.size)
    relied_on_s /= 1 + relied_on_s / (MOST_RELIED_ON * unit_s)
    log_busy = np.log(np.minimum(claimed_load + (fleet.load + 0.01), 0.9))
    fill_chance = np.exp(np.maximum(log_busy * (free_slots - 1), LEAST_LOG_CHANCE))
    fast = np.square(np.square(fleet.best_s_per_byte / fleet.node_s_per_byte))
    fullness = np.minimum((view.disk_used_bytes + estimate.missing_bytes / 2) / view.disk_bytes, 1)
    uncopied_bytes = worth_bytes[:, None] @ np.maximum(view.held(), ~view.alive[:, None])

    one = unit_s / unit_s  # a `column`, many times faster than `np.ones_like` makes one
    slot_s, evicting_s_per_byte = fleet.busyness * unit_s, fleet.disk_pressure * s_per_byte
    scarce_links = (1 - fleet.idle_links) * (fleet.pulling + 0.5 / fleet.size**0.5)
    amounts = {
        "queue": (cold * estimate.queue_s, one),
        "wait": (wait_s, one),
        "compute": (compute_s, one),
        "warm_compute": (warm * np.maximum(estimate.compute_s - fastest_warm_s, 0), one),
        "joining": (estimate.pull_s * np.minimum(view.pulls, 1), one),
        "loaded": (np.square(fleet.node_load), slot_s),
        "followers": (late_s, 1 - 1 / fleet.burst_size),
        "racing": (late_s, fleet.racing),
        "long_pull": (
            estimate.pull_s * np.minimum(estimate.pull_s, 3 * unit_s) / fleet.node_s_per_byte,
            fleet.pulling * s_per_byte / unit_s,
        ),
        "duplicate": (estimate.duplicate_bytes, s_per_byte * scarce_links),
        "late_duplicate": (
            estimate.duplicate_bytes,
            s_per_byte * totals.bursts / (totals.bursts + HORIZON_BURSTS),
        ),
        "one_off": (estimate.pull_s, 1 - popularity),
        "slow_home": (cold * compute_s, popularity),
        "uncopied": (uncopied_bytes[:, 0], s_per_byte),
        "short": (warm, image_s * shortage * fleet.idle_links),
        "exposed": (warm, image_s * _exposure(fleet, totals, outlook)),
        "idle_wait": (wait_s, fleet.busyness * fleet.idle_links),
        "relied_on": (relied_on_s, one),
        "blocking": (relied_on_s * fill_chance, one),
        "moving_in": (cold * relied_on_s, load_of_copy),
        "blocked": (cold * fill_chance, image_s * popularity / (fleet.copies + 1)),
        "claimed_slot": (claimed_load / free_slots, unit_s),
        "clash": (cold * np.square(np.minimum(claimed_load, 1.5)), unit_s),
        "fast_slot": (fast / free_slots, slot_s),
        "fast_home": (cold * fast, slot_s * load_of_copy),
        "churned": (
            estimate.missing_bytes * fleet.node_turnover,
            evicting_s_per_byte / (fleet.turnover + LEAST_TURNOVER),
        ),
        "filling": (estimate.missing_bytes * np.square(fullness), evicting_s_per_byte / GC_HIGH**2),
        "stored_twice": (estimate.duplicate_bytes, evicting_s_per_byte),
    }
    traits = {
        "size": fleet.size,
        "slots": fleet.slots,
        "load": fleet.load,
        "pulling": fleet.pulling,
        "link_spread": abs(s_per_byte / fleet.best_s_per_byte - 1),
        "compute_spread": fleet.cpu_spread * fastest_s / unit_s,
        "experience": totals.bursts,
        "followers_per_burst": abs(fleet.burst_size - 1),
        "novelty": fleet.novelty,
        "disk_pressure": fleet.disk_pressure,
        "demand": demand * totals.bursts**2 / (totals.bursts**2 + TELLING_BURSTS**2),
    }
    shared = [amounts[name][1] for name in AMOUNTS] + [traits[name] for name in TRAITS]
    by_episode = np.array(shared, np.float32).reshape(len(FEATURES), -1).T
    return Encoded(
        base_s=estimate.start_s + fastest_s,
        by_node=np.array([amounts[name][0] for name in AMOUNTS]),
        by_cluster=by_episode[:, : len(AMOUNTS)],
        traits=by_episode[:, len(AMOUNTS) :],
        unit_s=unit_s,
    )


def _exposure(fleet: Fleet, totals: Totals, outlook: Outlook) -> Floats:
    """How likely the next peak is to find too few copies. A pull then holds a slot that others queue for."""
    peak, burst = outlook.found_full ** (1 / FULL_POWER), fleet.burst_size
    peak_pods = outlook.image_demand * peak * fleet.size * fleet.slots
    needed = (PEAK_MARGIN * (peak_pods**0.5 + burst**0.5) ** 2 / fleet.slots) ** 4
    shortage = needed / (needed + fleet.copies**4) * peak_pods / (peak_pods + 0.75)
    lasting = totals.pods**2 / (totals.pods**2 + PAYBACK_PODS**2)
    exposure: Floats = shortage * outlook.found_full * np.maximum(peak - fleet.load, 0) * lasting
    return exposure
