"""Advantages (the paper's Eq. 29), with other episodes on the same arrivals in place of a value network."""

import numpy as np

from ldls.scoring.view import Ints
from sim.world.ranges import Doubles


def advantages(cost: Doubles, application: Ints, gamma: float, gamma_same_image: float) -> Doubles:
    """`cost` is [world, replica, pod] and `application` is [world, pod].

    A pod's reward is how much less it cost than in its world's other replicas. A decision is credited with
    the rewards of the pods after it. A placement reaches other applications mostly through queues and slots,
    which clear soon, and its own for as long as the layers stay; so those discount only each other.
    """
    worlds, _, pods = cost.shape
    reward = cost.mean(axis=1, keepdims=True) - cost
    advantage = np.empty_like(reward)
    everyone = np.zeros_like(reward[:, :, 0])
    own_far, own_near = np.zeros((2, worlds, application.max() + 1, reward.shape[1]))
    last_seen = np.full((worlds, application.max() + 1), pods)
    for pod in reversed(range(pods)):
        key, now = (np.arange(worlds), application[:, pod]), reward[:, :, pod]
        everyone = now + gamma * everyone
        own_far[key] = now + gamma_same_image * own_far[key]
        own_near[key] = now + gamma ** (last_seen[key] - pod)[:, None] * own_near[key]
        last_seen[key] = pod
        advantage[:, :, pod] = everyone - own_near[key] + own_far[key]
    return advantage
