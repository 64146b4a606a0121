"""Credit for each placement: the paper's Eq. 29, with other episodes on the same arrivals as the baseline."""

import numpy as np

from sim.physics.episode import Episode, Outcome
from sim.world.ranges import Doubles


def advantages(cost: Doubles, gamma: float) -> Doubles:
    """Both are [world, replica, pod].

    A pod's reward is how much less it cost than its mean over the world's replicas. That removes the luck of
    the arrivals, which no value network could foresee.
    """
    advantage: Doubles = cost.mean(axis=1, keepdims=True) - cost
    for pod in reversed(range(cost.shape[2] - 1)):
        advantage[:, :, pod] += gamma * advantage[:, :, pod + 1]
    return advantage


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
