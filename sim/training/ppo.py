"""The clipped PPO update (the paper's Eq. 30)."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from sim.training.network import Network
from sim.training.rollout import Experience
from sim.training.settings import Settings

ADVANTAGE_CAP = 5.0  # standard deviations; start-up times have a long tail


def clipped_loss(log_ratio: Tensor, advantage: Tensor, clip_coef: float) -> Tensor:
    ratio = log_ratio.exp()
    return -torch.min(ratio * advantage, ratio.clamp(1 - clip_coef, 1 + clip_coef) * advantage).mean()


def update(
    network: Network,
    optimizer: torch.optim.Optimizer,
    experience: Experience,
    settings: Settings,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Improve the network on one iteration's decisions, and return the update's statistics."""
    features, base, action, old_log_probability, advantage = map(torch.from_numpy, experience)
    if len(action) < 2:
        return {}
    advantage = ((advantage - advantage.mean()) / (advantage.std() + 1e-8)).clamp(
        -ADVANTAGE_CAP, ADVANTAGE_CAP
    )
    statistics = defaultdict(list)
    for _ in range(settings.epochs):
        order = torch.from_numpy(rng.permutation(len(action)))
        for rows in order.tensor_split(max(1, len(action) // settings.minibatch)):
            correction = network(features[rows].flatten(0, 1).T).view(len(rows), -1)
            log_probability = torch.log_softmax(-(base[rows] + correction) / settings.temperature, dim=1)
            log_ratio = log_probability.gather(1, action[rows, None])[:, 0] - old_log_probability[rows]
            optimizer.zero_grad()
            clipped_loss(log_ratio, advantage[rows], settings.clip_coef).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), settings.max_grad_norm)
            optimizer.step()
            with torch.no_grad():
                change = log_ratio.expm1()
                statistics["approx_kl"].append(float((change - log_ratio).mean()))
                statistics["clip_fraction"].append(float((change.abs() > settings.clip_coef).float().mean()))
                statistics["entropy"].append(float(torch.special.entr(log_probability.exp()).sum(1).mean()))
    return {name: float(np.mean(values)) for name, values in statistics.items()}
