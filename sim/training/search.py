"""The warm start: an evolution strategy over the network's linear part, judged on whole episodes."""

import numpy as np

from ldls.scoring.estimate import Estimate
from ldls.scoring.features import AMOUNTS, encode
from ldls.scoring.history import History
from ldls.scoring.view import Floats, View
from sim.scheduling.served import served
from sim.training.rollout import Job, draw_batch, play
from sim.world.ranges import Doubles

MIRRORED_PAIR = 2
EXCESS_CAP = 0.06  # of the mean start-up; one jammed queue must not steer the search


def search_gradient(job: Job, linear: Floats) -> tuple[Doubles, float]:
    """Try mirrored changes to the prices. Returns the cost's gradient, and the typical start-up."""
    settings, rng = job.settings, np.random.default_rng(job.seed)
    batch = draw_batch(job, MIRRORED_PAIR, rng)
    visible = np.array([name not in settings.hidden_features for name in AMOUNTS])
    half = rng.standard_normal((len(batch.worlds) // 2, 1, len(AMOUNTS)), np.float32) * visible
    noise = np.concatenate([half, -half], axis=1).reshape(-1, len(AMOUNTS))
    prices = linear + np.float32(settings.search_sigma) * noise

    def policy(view: View, estimate: Estimate, history: History) -> Floats:
        encoded = encode(view, estimate, history)
        correction: Floats = np.einsum("fen,ef->en", encoded.features[: len(AMOUNTS)], prices)
        return estimate.finish_s + encoded.unit_s * correction

    played = play(batch, served(policy), MIRRORED_PAIR, settings, rng)
    cost = played.cost.mean(axis=2)
    excess = np.tanh((cost - cost.mean(axis=1, keepdims=True)) / EXCESS_CAP)
    return excess.ravel() @ noise / len(noise), played.startup_s
