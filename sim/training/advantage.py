"""Advantages (the paper's Eq. 29), with other episodes on the same arrivals in place of a value network.

A placement matters for hundreds of pods, but to few of them. Crediting it with them all would bury its
effect in noise, so the long horizon covers only the pods that have layers on the nodes it chose between.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldls.scoring.view import Floats, Ints
from sim.physics.episode import Episode, Outcome
from sim.training.settings import Settings
from sim.world.ranges import Doubles

CHUNK_DECISIONS = 256


def eviction_blame_s(episode: Episode, outcome: Outcome) -> Doubles:
    """Seconds to add to each pod's cost, summing to 0: refetches, moved to the pods that filled the disk.

    An eviction comes thousands of pods after the pulls that caused it, beyond any horizon.
    """
    pods, nodes = len(outcome.node), len(episode.world.fleet)
    if not episode.refetches:
        return np.zeros(pods)
    pod, fetch_s, evicted_by = map(np.array, zip(*episode.refetches, strict=True))
    added_bytes = outcome.downloaded_bytes + outcome.peer_bytes
    s_per_byte = np.bincount(evicted_by, fetch_s, nodes) / (np.bincount(outcome.node, added_bytes, nodes) + 1)
    blame_s: Doubles = added_bytes * s_per_byte[outcome.node] - np.bincount(pod, fetch_s, pods)
    return blame_s


def rewards(cost: Floats) -> Floats:
    """[world, replica, pod]: how much less each pod cost than its mean over the world's replicas."""
    reward: Floats = cost.mean(axis=1, keepdims=True) - cost
    return reward


def advantages(reward: Floats, stake: Floats, pods: Ints, contested: Floats, settings: Settings) -> Floats:
    """The discounted return of each of one episode's decisions.

    `reward` is [pod]. `stake` is [pod, node]: the share of each pod's bytes that each node had. The decisions
    placed `pods`, in order, and `contested` is [decision, node]: 1 for the nodes that each might have picked.
    """
    ahead = np.arange(settings.horizon_pods, dtype=np.float32)
    # Row i of these holds the discounts of every pod, as seen from pod i.
    near, far = (
        sliding_window_view(np.pad(gamma**ahead, len(reward)), len(reward))[len(reward) : 0 : -1]
        for gamma in (settings.gamma, settings.gamma_at_stake)
    )
    advantage = np.empty(len(pods), np.float32)
    for start in range(0, len(pods), CHUNK_DECISIONS):
        chunk = slice(start, start + CHUNK_DECISIONS)
        rows = pods[chunk]
        later = slice(rows[0], rows[-1] + settings.horizon_pods)
        at_stake = np.minimum(contested[chunk] @ stake[later].T, 1)
        advantage[chunk] = np.maximum(near[rows, later], far[rows, later] * at_stake) @ reward[later]
    return advantage
