"""What earlier pods say about later ones: which layers are in demand, and which nodes they depend on."""

import numpy as np
from numpy.typing import NDArray

from ldls.scoring.estimate import Estimate
from ldls.scoring.view import Floats, Ints, View

DEMAND_HALF_LIFE_PODS = 2000
# A node's share of the pods shrinks with the fleet, so a larger fleet needs a longer memory.
NODE_MEMORY_PODS, NODE_MEMORY_PODS_PER_NODE = 150, 8
PRIOR_BURSTS = 10  # keeps the first few images from looking like all the demand there is
RESCALE_ABOVE = 1e6


class History:
    """Running means over recent pods, for a batch of episodes. Its size does not grow with them.

    Demand counts bursts, runs of pods with the same images, so that one wide Job is one request.
    """

    def __init__(self, episodes: int, layers: int, nodes: int) -> None:
        self.layers = layers
        # Each pod weighs a little more than the last, which ages all counts without touching them.
        self._weight = 1.0
        self._bursts_by_layer = np.zeros((episodes, layers), np.float32)
        self._totals = np.zeros((3, episodes), np.float32)  # pods, bursts, and the bursts' image bytes
        self._pulled_bytes = np.zeros((episodes, nodes), np.float32)
        self._each = np.arange(episodes)[:, None]
        self._last_images = np.zeros(episodes)
        self._by_node = np.zeros((episodes, 2, nodes), np.float32)
        self._node_pods = np.zeros((episodes, 1, 1), np.float32)

    def demand(self, view: View) -> Floats:
        """[episode, layer]: the share of earlier bursts that needed each of the pod's layers."""
        own_burst = self.repeats(view)[:, None] * np.float32(self._weight)
        bursts = self._totals[1, :, None] + np.float32(PRIOR_BURSTS * self._weight)
        share: Floats = np.maximum(self._bursts_by_layer[self._each, view.layer_ids] - own_burst, 0) / bursts
        return share

    def totals(self) -> Floats:
        """Recent pods, their bursts, and the bytes of those bursts' images: [3, episode]."""
        return self._totals / np.float32(self._weight)

    def repeats(self, view: View) -> Floats:
        """[episode]: 1 where the pod has the images of the one before."""
        same: Floats = (_images(view) == self._last_images).astype(np.float32)
        return same

    def dependence(self) -> Floats:
        """[episode, 2, node]: the share of pods, and the bytes a pod, that only this node could spare."""
        return self._by_node / (self._node_pods + 1)

    def pulled_bytes(self) -> Floats:
        """[episode, node]: what the recent pods have added to each disk."""
        return self._pulled_bytes / np.float32(self._weight)

    def observe(self, view: View, estimate: Estimate, nodes: Ints) -> None:
        """Count one pod in each episode, and its likely node. Call it once, however often it is scored."""
        placed = (self._each[:, 0], nodes)
        self._pulled_bytes[placed] += estimate.missing_bytes[placed] * np.float32(self._weight)
        new_burst = (1 - self.repeats(view)) * np.float32(self._weight)
        self._last_images = _images(view)
        self._bursts_by_layer[self._each, view.layer_ids] += new_burst[:, None]
        self._totals[0] += self._weight
        self._totals[1] += new_burst
        self._totals[2] += new_burst * view.layer_bytes.sum(axis=1)
        self._weight *= 2 ** (1 / DEMAND_HALF_LIFE_PODS)
        if self._weight > RESCALE_ABOVE:
            self._bursts_by_layer /= self._weight
            self._totals /= self._weight
            self._pulled_bytes /= self._weight
            self._weight = 1.0

        held = 1 - view.absent
        share = 1 / (estimate.copies + view.absent[self._each[:, 0], :, nodes])
        held[self._each[:, 0], :, nodes] = 1
        weights = np.stack([view.layer_is_record * share, view.layer_bytes * share * share], axis=1)
        memory_pods = NODE_MEMORY_PODS + NODE_MEMORY_PODS_PER_NODE * view.alive.sum(axis=1)
        kept = (1 - 1 / memory_pods).astype(np.float32)[:, None, None]
        self._by_node *= kept
        self._by_node += weights @ held
        self._node_pods = self._node_pods * kept + 1

    def grow(self, nodes: int) -> None:
        """Make room for views with this many node columns."""
        added = (0, nodes - self._pulled_bytes.shape[1])
        self._by_node = np.pad(self._by_node, ((0, 0), (0, 0), added))
        self._pulled_bytes = np.pad(self._pulled_bytes, ((0, 0), added))

    def forget_node(self, episode: int, node: int) -> None:
        self._by_node[episode, :, node] = self._pulled_bytes[episode, node] = 0

    def forget(self, episode: int) -> None:
        """Start an episode's history again, as a restarted extender does."""
        self._bursts_by_layer[episode] = self._totals[:, episode] = 0
        self._by_node[episode] = self._node_pods[episode] = self._pulled_bytes[episode] = 0


def _images(view: View) -> NDArray[np.float64]:
    """[episode]: a number that tells one set of images from another."""
    total: NDArray[np.float64] = np.vecdot(view.layer_ids, view.layer_is_record)
    return total
