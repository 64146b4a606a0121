"""From costs in seconds to the integers that kube-scheduler adds up."""

import numpy as np
from msgspec import Struct

from ldls.scoring.columns import column, columns
from ldls.scoring.estimate import Estimate
from ldls.scoring.history import History
from ldls.scoring.view import Bools, Floats, Ints, View

MAX_SCORE = 10
NEAR_TIE_S = 1.0  # estimates are no better than this, so closer nodes are left to kube-scheduler
DEFAULT_CROWD_LIMIT = 10
MAX_RACING_PULLS = 2
# Slots are scarce in a fleet this full, unless the nodes that are pulling have this many free.
SCARCE_LOAD, AMPLE_SLOTS = 0.25, 16


class Mask(Struct):
    """The paper's action constraints (Eq. 32-34), [episode, node]."""

    crowded: Bools
    no_disk_room: Bools
    allowed: Bools  # feasible, neither of those, and no needless pull; never empty


def mask(view: View, estimate: Estimate, history: History, crowd_limit: int = DEFAULT_CROWD_LIMIT) -> Mask:
    """Rule out full disks, nodes with `crowd_limit` more such pods than the emptiest, and needless pulls."""
    no_disk_room = estimate.missing_bytes > np.maximum(view.disk_bytes - view.disk_used_bytes, 0)
    allowed = view.feasible
    if np.count_nonzero(no_disk_room):
        allowed = _or_else(allowed & ~no_disk_room, allowed)
    crowded = view.siblings >= crowd_limit  # seldom any, which saves finding the emptiest
    if np.count_nonzero(crowded):
        crowded = view.siblings >= lowest(view.siblings, allowed) + crowd_limit
        allowed = allowed & ~crowded
    # A second pull of an image leaves a spare copy for free. More are worth their bytes only where
    # slots are scarce, or once the image has been asked for again; the policy judges those.
    pulling = (estimate.absent_images == 0) & (view.wait_s > 0)
    if np.count_nonzero(pulling) >= MAX_RACING_PULLS:
        racing = pulling.sum(axis=1, keepdims=True) >= MAX_RACING_PULLS
        ample = (view.load() < SCARCE_LOAD) | (np.vecdot(view.free_slots, pulling) >= AMPLE_SLOTS)
        racing &= (ample & history.is_first_request(view))[:, None]
        no_sooner = estimate.start_s > lowest(estimate.start_s, pulling & allowed) - NEAR_TIE_S
        allowed = allowed & ~(racing & no_sooner & (estimate.absent_images > 0))
    return Mask(crowded, no_disk_room, allowed)


def scores(view: View, estimate: Estimate, cost_s: Floats, allowed: Bools) -> Ints:
    """10 for the cheapest nodes, falling with the logarithm of the gap to them; masked nodes lowest.

    The bottom of the scale is 0, which a reply may omit, unless a masked node has to go below it.
    """
    # Waiting for a pull can take just as long as repeating it elsewhere, and is still not the same.
    times_s = np.array([estimate.start_s, estimate.compute_s, estimate.pull_s, cost_s])
    gaps = np.where(allowed, times_s - lowest(times_s, allowed), 0) / NEAR_TIE_S
    log_gap = gaps[-1] = np.log(np.maximum(gaps[-1], 1))
    start_gap, compute_gap, pull_gap, widest = columns(gaps.max(axis=2))
    ranked = ((start_gap >= 1) | (compute_gap >= 1) | (pull_gap >= 1)) & (widest > 0)
    bottom = column((view.feasible > allowed).max(axis=1).astype(np.float32))
    steps = np.ceil(log_gap / (widest + (widest == 0)) * (MAX_SCORE - bottom))
    return (np.where(ranked, MAX_SCORE - steps, bottom) * allowed).astype(np.int64)


def likely_node(view: View, node_scores: Ints) -> Ints:
    """The node that kube-scheduler will probably pick: the least loaded of the top scorers."""
    room = view.free_slots / (view.slots + 1)
    likely: Ints = np.where(view.feasible, node_scores + room, -np.inf).argmax(axis=1)
    return likely


def lowest(values: Floats, among: Bools) -> Floats:
    least: Floats = np.where(among, values, np.inf).min(axis=-1, keepdims=True)
    return least


def _or_else(wanted: Bools, fallback: Bools) -> Bools:
    return np.where(wanted.any(axis=1, keepdims=True), wanted, fallback)
