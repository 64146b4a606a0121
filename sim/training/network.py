"""The policy network: a factorization machine and a deep part, with weights shared between nodes."""

import torch
from torch import Tensor, nn

from ldls.scoring.features import AMOUNTS, FEATURES
from ldls.scoring.view import Floats

FEATURE_CAP = 3000.0  # inputs beyond anything seen in training stop mattering instead of running away


class Network(nn.Module):
    """Maps [feature, node] to each node's correction, in units of an average pull.

    The correction is a sum of the amounts, each at a price, so it scales with the seconds at stake. A price
    is a constant, plus factorized pairwise terms with every feature (Eq. 31), plus the deep part's output.
    Nodes stay the last axis throughout, which ONNX Runtime runs twice as fast.
    """

    centre: Tensor
    scale: Tensor
    kept: Tensor

    def __init__(self, *, hidden: int, factors: int, hide: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.zeros(len(AMOUNTS)))
        self.feature_factors = nn.Parameter(torch.randn(factors, len(FEATURES)) / len(FEATURES) ** 0.5 / 2)
        self.first, self.second = nn.Linear(len(FEATURES), hidden), nn.Linear(hidden, hidden)
        # Both parts' outputs start at zero, so the network starts as its linear part.
        self.amount_factors = nn.Parameter(torch.zeros(len(AMOUNTS), factors))
        self.last = nn.Parameter(torch.zeros(len(AMOUNTS), hidden))
        self.register_buffer("centre", torch.zeros(len(FEATURES)))
        self.register_buffer("scale", torch.zeros(len(FEATURES)))  # until `standardise`
        self.register_buffer("kept", torch.tensor([float(name not in hide) for name in FEATURES]))

    def forward(self, features: Tensor) -> Tensor:
        inputs = _squash(features)
        hidden = self._read(self.first.weight, self.first.bias, inputs).relu()
        hidden = torch.addmm(self.second.bias[:, None], self.second.weight, hidden).relu()
        prices = torch.addmm(self.linear[:, None], self.last, hidden)
        if len(self.feature_factors):
            prices = torch.addmm(prices, self.amount_factors, self._read(self.feature_factors, 0.0, inputs))
        return self.kept[: len(AMOUNTS)] @ (prices * features[: len(AMOUNTS)])

    @torch.inference_mode()
    def correction(self, features: Floats) -> Floats:
        """From [feature, episode, node] to [episode, node], as a policy file does it."""
        flat: Floats = self(torch.from_numpy(features.reshape(len(FEATURES), -1))).numpy()
        return flat.reshape(features.shape[1:])

    @property
    def standardised(self) -> bool:
        return bool(self.scale.any())

    def standardise(self, sample: Tensor) -> None:
        """Fix the inputs' centre and scale from a [feature, node] sample, before any training."""
        if sample.shape[1] > 1:
            squashed = _squash(sample)
            self.centre.copy_(squashed.mean(dim=1))
            self.scale.copy_(self.kept / (squashed.std(dim=1) + 0.04))

    def _read(self, weight: Tensor, bias: Tensor | float, inputs: Tensor) -> Tensor:
        """A layer on the standardised inputs. Folded into its weights, standardising costs nothing a node."""
        weight = weight * self.scale
        return torch.addmm((bias - weight @ self.centre)[:, None], weight, inputs)


def _squash(features: Tensor) -> Tensor:
    """The fourth root: much like a logarithm over the features' range, and far cheaper."""
    return (features.clamp(max=FEATURE_CAP) + 0.25).sqrt().sqrt()
