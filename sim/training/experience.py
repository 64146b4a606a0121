"""Plays a batch with noisy prices, and keeps what PPO needs of it.

The action is the set of prices, and how each rises with demand. Its noise lasts a whole episode, since a
placement matters for thousands of pods: noise drawn for each pod would drown in theirs.
"""

from typing import NamedTuple

import numpy as np
import torch

from ldls.scoring.estimate import Estimate
from ldls.scoring.features import encode
from ldls.scoring.history import History
from ldls.scoring.view import Floats, View
from sim.scheduling.served import served
from sim.training.network import Network
from sim.training.rollout import Job, draw_batch, play

STATES_PER_EPISODE = 4
# Of the mean start-up. One jammed queue must not steer the update, but under a much lower cap every
# win counts the same, and the policy stops guarding against rare, large losses.
ADVANTAGE_CAP = 0.05


class Experience(NamedTuple):
    """Episode first."""

    traits: Floats  # [state, trait]: some of the states that the episode went through
    noise: Floats  # [price or slope, 1 + amount], in standard deviations
    advantage: Floats
    startup_s: Floats


def collect(job: Job, network: Network) -> Experience:
    settings, rng = job.settings, np.random.default_rng(job.seed)
    batch = draw_batch(job, rng)
    half = rng.standard_normal((len(batch.worlds) // 2, 1, 2, len(network.constant)), np.float32)
    noise = np.concatenate([half, -half], axis=1).reshape(len(batch.worlds), 2, -1)
    log_noise = torch.from_numpy(settings.sigma * noise)
    traits: list[Floats] = []

    def policy(view: View, estimate: Estimate, history: History) -> Floats:
        encoded = encode(view, estimate, history)
        traits.append(encoded.traits.copy())
        return encoded.cost_s(network.prices(encoded.traits, log_noise))

    restarted = rng.random(len(half)) < settings.restart_share
    restart_pods = np.where(restarted, rng.integers(batch.pods, size=len(half)), -1).repeat(2)
    played = play(batch, served(policy), settings.objective, restart_pods)

    # The baseline is the same world with the opposite noise. That removes the luck of the arrivals, which no
    # value network could foresee. A given share of the start-up counts the same in every world.
    startup_s = played.startup_s + 1e-3
    cost = played.cost.mean(axis=1).reshape(-1, 2)
    saved = (cost.mean(axis=1, keepdims=True) - cost) / startup_s.reshape(len(half), -1).mean(1)[:, None]
    # The prices matter most where pods waited longest.
    states = [rng.choice(batch.pods, STATES_PER_EPISODE, p=own / own.sum()) for own in startup_s]
    return Experience(
        traits=np.array(traits)[np.array(states), batch.episode_index],
        noise=noise,
        advantage=np.tanh(saved.ravel() / ADVANTAGE_CAP).astype(np.float32),
        startup_s=startup_s.mean(axis=1).astype(np.float32),
    )
