"""Advantages (the paper's Eq. 29), with other episodes on the same arrivals in place of a value network.

A placement matters for hundreds of pods, but to few of them. Crediting it with them all would bury its
effect in noise, so the long horizon covers only the pods that have layers on the nodes it chose between.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldls.scoring.view import Floats, Ints
from sim.training.settings import Settings

CHUNK_DECISIONS = 256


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
