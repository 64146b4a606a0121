"""The policy network: a factorization machine and a deep part, with weights shared between nodes."""

import torch
from torch import Tensor, nn

from ldls.scoring.features import AMOUNTS, FEATURES

LOG_CAP = 8.0  # inputs beyond anything seen in training stop mattering instead of running away


class Network(nn.Module):
    """Maps [feature, node] to each node's correction, in units of an average pull.

    The correction is a sum of the amounts, each at a price, so it scales with the seconds at stake. A price
    is a constant, plus factorized pairwise terms with every feature (Eq. 31), plus the deep part's output.
    """

    centre: Tensor
    scale: Tensor
    kept: Tensor

    def __init__(self, *, hidden: int, factors: int, hide: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.zeros(len(AMOUNTS)))
        self.pairs = (
            nn.Sequential(nn.Linear(len(FEATURES), factors, bias=False), _silent(factors))
            if factors
            else None
        )
        self.deep = nn.Sequential(
            nn.Linear(len(FEATURES), hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), _silent(hidden)
        )
        self.register_buffer("centre", torch.zeros(len(FEATURES)))
        self.register_buffer("scale", torch.zeros(len(FEATURES)))  # until `standardise`
        self.register_buffer("kept", torch.tensor([float(name not in hide) for name in FEATURES]))

    def forward(self, features: Tensor) -> Tensor:
        by_node = features.T
        inputs = (_squash(by_node) - self.centre) * self.scale
        prices = self.deep(inputs) + self.linear
        if self.pairs is not None:
            prices = prices + self.pairs(inputs)
        correction: Tensor = (prices * by_node[:, : len(AMOUNTS)]) @ self.kept[: len(AMOUNTS)]
        return correction

    def standardise(self, sample: Tensor) -> None:
        """Fix the inputs' centre and scale from a [feature, node] sample, before any training."""
        if sample.shape[1] < 2:
            return
        squashed = _squash(sample)
        self.centre.copy_(squashed.mean(dim=1))
        self.scale.copy_(self.kept / (squashed.std(dim=1) + 0.1))


def _squash(features: Tensor) -> Tensor:
    return torch.log(features + 1).clamp(max=LOG_CAP)


def _silent(inputs: int) -> nn.Linear:
    """An output layer that starts at zero, so that the network starts as its linear part."""
    layer = nn.Linear(inputs, len(AMOUNTS), bias=False)
    nn.init.zeros_(layer.weight)
    return layer
