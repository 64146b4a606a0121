"""What earlier pods say about later ones: which layers are in demand, and which nodes they depend on."""

import numpy as np

from ldls.scoring.estimate import Estimate
from ldls.scoring.view import View


class History:
    """Running means over recent pods, for a batch of episodes. Its size does not grow with them."""

    def __init__(self, episodes: int, layers: int, nodes: int) -> None:
        self.layers = layers
        self.claim = np.zeros((episodes, nodes), np.float32)

    def observe(self, view: View, estimate: Estimate) -> None:
        """Count one pod in each episode, after it is scored. A pod that is scored again counts once."""

    def grow(self, nodes: int) -> None:
        """Make room for views with this many node columns."""
        self.claim = np.pad(self.claim, ((0, 0), (0, nodes - self.claim.shape[1])))

    def forget_node(self, episode: int, node: int) -> None:
        self.claim[episode, node] = 0
