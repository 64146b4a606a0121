"""Samples placements from the network, and keeps what PPO needs of them."""

from typing import NamedTuple

import numpy as np

from ldls.scoring.features import AMOUNTS, encode
from ldls.scoring.scores import mask
from ldls.scoring.view import Bools, Floats, Ints
from sim.scheduling.batch import Turn
from sim.training.advantage import advantages
from sim.training.network import Network
from sim.training.rollout import Job, draw_batch, play

SURE_ABOVE = 0.98  # a choice this certain has no gradient worth computing


class Experience(NamedTuple):
    """The decisions that could have gone otherwise, each cut down to its candidate nodes."""

    features: Floats  # [decision, candidate, feature]
    base: Floats  # [decision, candidate]: completion time in average pulls; infinite if masked
    temperature: Floats  # [decision, candidate]
    action: Ints
    log_probability: Floats
    advantage: Floats


def collect(job: Job, network: Network) -> tuple[Experience, float]:
    """Returns one batch's experience, and its typical start-up."""
    settings, rng = job.settings, np.random.default_rng(job.seed)
    batch = draw_batch(job, settings.replicas, rng)
    each = batch.episode_index
    kept: list[tuple[Floats, Floats, Floats, Ints, Floats]] = []
    unsure: list[Bools] = []

    def sample(turn: Turn) -> Ints:
        view, estimate = turn.view, turn.estimate
        encoded = encode(view, estimate, batch.history)
        base = np.where(mask(view, estimate).allowed, estimate.finish_s / encoded.unit_s, np.inf)
        base -= base.min(axis=1, keepdims=True)
        cost = base + network.correction(encoded.features)
        nodes = cost.argsort(axis=1)[:, : settings.candidates]
        cost = cost[each, nodes]
        features = encoded.features.transpose(1, 2, 0)[each, nodes]
        # As if each price were uncertain: the more a node differs from the best, the wider the doubt.
        apart = features[:, :, : len(AMOUNTS)] - features[:, :1, : len(AMOUNTS)]
        temperature = settings.temperature + settings.price_doubt * np.sqrt(np.vecdot(apart, apart))
        logits = (cost[:, :1] - cost) / temperature
        log_probability = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        action = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        unsure.append(log_probability[:, 0] < np.log(SURE_ABOVE))
        (rows,) = unsure[-1].nonzero()
        kept.append(
            (
                features[rows],
                base[each, nodes][rows],
                temperature[rows],
                action[rows],
                log_probability[rows, action[rows]],
            )
        )
        chosen: Ints = nodes[each[:, 0], action]
        return chosen

    played = play(batch, sample, settings.replicas, settings, rng)
    advantage = advantages(played.cost, settings.gamma)
    # Every world gets the same say, or else the few whose queues explode would drown out the rest.
    advantage /= advantage.std(axis=(1, 2), keepdims=True) + 1e-6
    by_decision = advantage.reshape(len(batch.worlds), -1).T[np.array(unsure)].astype(np.float32)
    features, base, temperature, action, log_probability = map(np.concatenate, zip(*kept, strict=True))
    return Experience(features, base, temperature, action, log_probability, by_decision), played.startup_s
