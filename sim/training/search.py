"""An evolution strategy over the constant part of each price, judged on whole episodes as served.

It has no horizon and no sampling noise, so it finds what PPO is too short-sighted for, such as the worth of
a spare copy. It is too slow for more than a few dozen parameters.
"""

import numpy as np

from ldls.scoring.estimate import Estimate
from ldls.scoring.features import AMOUNTS, encode
from ldls.scoring.history import History
from ldls.scoring.view import Floats, View
from sim.scheduling.served import served
from sim.training.network import Network
from sim.training.rollout import Job, draw_batch, play
from sim.world.ranges import Doubles

MIRRORED_PAIR = 2
EXCESS_CAP = 0.06  # of the mean start-up; one jammed queue must not steer the search


def search_gradient(job: Job, network: Network) -> tuple[Doubles, float]:
    """Try mirrored changes to the prices. Returns the cost's gradient, and the typical start-up."""
    settings, rng = job.settings, np.random.default_rng(job.seed)
    batch = draw_batch(job, MIRRORED_PAIR, rng)
    half = rng.standard_normal((len(batch.worlds) // 2, 1, len(AMOUNTS)), np.float32)
    noise = np.concatenate([half, -half], axis=1).reshape(-1, len(AMOUNTS))
    noise *= network.kept[: len(AMOUNTS)].numpy()
    # Before PPO the network is only its linear part, which is much quicker to add here than to run.
    has_more = network.standardised
    prices = np.float32(settings.search_sigma) * noise + (0 if has_more else network.linear.detach().numpy())

    def policy(view: View, estimate: Estimate, history: History) -> Floats:
        encoded = encode(view, estimate, history)
        correction: Floats = np.einsum("fen,ef->en", encoded.features[: len(AMOUNTS)], prices)
        if has_more:
            correction += network.correction(encoded.features)
        return estimate.finish_s + encoded.unit_s * correction

    played = play(batch, served(policy), MIRRORED_PAIR, settings, rng)
    cost = played.cost.mean(axis=2)
    excess = np.tanh((cost - cost.mean(axis=1, keepdims=True)) / EXCESS_CAP)
    return excess.ravel() @ noise / len(noise), played.startup_s
