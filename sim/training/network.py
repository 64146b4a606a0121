"""The policy network: from the traits to a price for each amount, which all nodes share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ldls.scoring.features import AMOUNTS, LOOK_AHEAD, LOOK_AHEAD_TRAITS, TRAITS
from ldls.scoring.view import Floats
from sim.training.settings import Settings

# Before training, a second of compute counts in full and most other amounts by half. Two are products of
# small shares: at a low price they decide nothing, and so would get no gradient.
FIRST_PRICES = dict.fromkeys(AMOUNTS, 0.5) | {"compute": 1.0, "idle_wait": 8.0, "exposed": 600.0}
# Where an image lives matters more, the more pods will follow it there.
FIRST_SLOPES = dict.fromkeys(AMOUNTS, 0.0) | dict.fromkeys(
    (
        *("compute", "warm_compute", "loaded", "slow_home", "uncopied", "short", "idle_wait", "relied_on"),
        *("blocking", "moving_in", "blocked", "claimed_slot", "clash", "fast_slot", "fast_home"),
    ),
    0.8,
)
# Spreading pods out seldom pays in a small, quiet fleet. These weights are fixed, since noise on each price
# apart is slow to find what moves them all.
SPREADING = {"size": 0.4, "load": 0.2, "followers_per_burst": 0.08, "pulling": -0.1}
NOT_SPREADING = (
    *("compute", "warm_compute", "long_pull", "duplicate"),
    *("late_duplicate", "one_off", "exposed", "stored_twice"),
)
TYPICAL = {
    "size": 30.0,
    "slots": 7.0,
    "load": 0.2,
    "pulling": 0.1,
    "link_spread": 0.6,
    "compute_spread": 0.1,
    "experience": 200.0,
    "followers_per_burst": 0.6,
    "novelty": 0.6,
    "disk_pressure": 0.2,
    "demand": 0.01,
}
CLUSTER_TRAITS = len(TRAITS) - 1  # the last is the demand for the pod's images


class Network(nn.Module):
    """A price's logarithm is a constant, plus factorized pairwise terms between its amount and every trait of
    the cluster (Eq. 31), plus the deep part's output, plus a slope times the demand for the pod's images.
    So prices stay positive, and learning changes them by ratios.

    The pod's own start-up has a price too, in column 0, by which the others are divided.
    """

    typical: Tensor
    trait_scale: Tensor
    unpriced: Tensor
    spreading: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.constant = nn.Parameter(torch.tensor([1.0, *FIRST_PRICES.values()]).log())
        self.slope = nn.Parameter(torch.tensor([0.0, *FIRST_SLOPES.values()]))
        self.trait_factors = nn.Parameter(torch.randn(CLUSTER_TRAITS, settings.factors) / CLUSTER_TRAITS**0.5)
        self.first = nn.Parameter(torch.randn(CLUSTER_TRAITS, settings.hidden) / CLUSTER_TRAITS**0.5)
        self.first_bias = nn.Parameter(torch.randn(settings.hidden) / CLUSTER_TRAITS**0.5)
        # Both parts' outputs start at zero, so the network starts as the rule above.
        self.amount_factors = nn.Parameter(torch.zeros(settings.factors, len(self.constant)))
        self.last = nn.Parameter(torch.zeros(settings.hidden, len(self.constant)))
        by_trait = torch.tensor([SPREADING.get(name, 0) for name in TRAITS[:CLUSTER_TRAITS]])
        spreads = torch.tensor([False, *(name not in NOT_SPREADING for name in AMOUNTS)])
        self.register_buffer("spreading", by_trait[:, None] * spreads)
        unused = () if settings.look_ahead else (*LOOK_AHEAD, *LOOK_AHEAD_TRAITS)
        scales = torch.tensor([*[2.0] * CLUSTER_TRAITS, 1.0])
        self.register_buffer("typical", torch.tensor([TYPICAL[name] for name in TRAITS]))
        self.register_buffer("trait_scale", scales * torch.tensor([name not in unused for name in TRAITS]))
        self.register_buffer("unpriced", torch.tensor([float(name not in unused) for name in AMOUNTS]).log())

    def mean_action(self, traits: Tensor) -> Tensor:
        """From [..., trait] to [..., 2, 1 + amount]: the log prices at typical demand, and their slopes."""
        inputs = self._inputs(traits)
        inputs[..., -1] = 0
        log_prices = self._log_prices(inputs, lambda weights: weights, self.constant)
        return torch.stack([log_prices, self.slope.expand_as(log_prices)], dim=-2)

    def forward(self, traits: Tensor, noise: Tensor | None = None) -> Tensor:
        inputs = self._inputs(traits)
        log_prices = self._log_prices(inputs, _relative, _relative(self.constant) + self.unpriced)
        if noise is not None:
            log_prices = log_prices + _relative(noise[:, 0] + noise[:, 1] * inputs[:, -1:])
        return log_prices.exp()

    @torch.inference_mode()
    def prices(self, traits: Floats, noise: Tensor | None = None) -> Floats:
        """As a policy file gives them."""
        prices: Floats = self.forward(torch.from_numpy(traits), noise).numpy()
        return prices

    def _inputs(self, traits: Tensor) -> Tensor:
        """Bounded, so a cluster unlike any in training gets the prices of the nearest."""
        return self.trait_scale - 2 * self.trait_scale * self.typical / (traits + self.typical)

    def _log_prices(self, inputs: Tensor, columns: Callable[[Tensor], Tensor], constant: Tensor) -> Tensor:
        """Weights are combined before they meet the inputs, so that serving does that only once."""
        pairwise = self.spreading
        if len(self.amount_factors):
            pairwise = pairwise + self.trait_factors @ self.amount_factors
        linear = inputs @ columns(torch.cat([pairwise, self.slope[None]])) + constant
        hidden = (inputs @ nn.functional.pad(self.first, (0, 0, 0, 1)) + self.first_bias).tanh()
        return hidden @ columns(self.last) + linear


def _relative(log_prices: Tensor) -> Tensor:
    return log_prices[..., 1:] - log_prices[..., :1]
