"""Clipped PPO (the paper's Algorithm 1). Each worker improves a copy of the network on its own batch."""

import copy
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from ldls.scoring.view import Floats
from sim.training.experience import collect
from sim.training.network import Network
from sim.training.rollout import Job

ADVANTAGE_CAP = 4.0  # standard deviations; start-up times have a long tail


def clipped_loss(log_ratio: Tensor, advantage: Tensor, clip_coef: float) -> Tensor:
    """Eq. 30, negated."""
    ratio = log_ratio.exp()
    return -torch.min(ratio * advantage, ratio.clamp(1 - clip_coef, 1 + clip_coef) * advantage).mean()


def improve(job: Job, network: Network) -> tuple[Floats, dict[str, float]]:
    """Returns the improved parameters as one vector, and the statistics of the rollout and the update."""
    settings, network = job.settings, copy.deepcopy(network)
    experience, startup_s = collect(job, network)
    features, base, temperature, action, old_log_probability, advantage = map(torch.from_numpy, experience)
    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)
    statistics = defaultdict(list, startup_s=[startup_s])
    if len(action) >= 2 * settings.minibatches:
        advantage = advantage.clamp(-ADVANTAGE_CAP, ADVANTAGE_CAP)
        order = torch.from_numpy(np.random.default_rng(job.seed).permutation(len(action)))
        for rows in order.tensor_split(settings.minibatches):
            correction = network(features[rows].flatten(0, 1).T).view(len(rows), -1)
            cost = base[rows] + correction
            log_probability = torch.log_softmax((cost[:, :1] - cost) / temperature[rows], dim=1)
            log_ratio = log_probability.gather(1, action[rows, None])[:, 0] - old_log_probability[rows]
            optimizer.zero_grad()
            torch.autograd.backward(clipped_loss(log_ratio, advantage[rows], settings.clip_coef))
            optimizer.step()
            with torch.no_grad():
                change = log_ratio.expm1()
                statistics["approx_kl"].append(float((change - log_ratio).mean()))
                statistics["clip_fraction"].append(float((change.abs() > settings.clip_coef).float().mean()))
                statistics["entropy"].append(float(torch.special.entr(log_probability.exp()).sum(1).mean()))
    parameters = torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy()
    return parameters, {name: float(np.mean(values)) for name, values in statistics.items()}
