"""Plays batches of episodes for the search and for PPO. Each call is one worker's job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from ldls.scoring.estimate import Estimate
from ldls.scoring.features import AMOUNTS, FEATURES, encode
from ldls.scoring.history import History
from ldls.scoring.scores import mask
from ldls.scoring.view import Bools, Floats, Ints, View
from sim.scheduling.batch import Batch, Scheduler, Turn
from sim.scheduling.served import served
from sim.training.advantage import advantages
from sim.training.fleets import random_scenario, random_shape
from sim.training.network import Network
from sim.training.settings import Settings
from sim.world.ranges import Doubles
from sim.world.world import Setting

MAX_WORLDS = 64
NODES_PER_POD_OF_WORK = 60  # encoding this many nodes takes as long as simulating one pod
SURE_ABOVE = 0.99  # a choice this certain has no gradient worth computing


@dataclass(frozen=True)
class Job:
    settings: Settings
    scenarios: Sequence[Setting]  # none: draw random ones
    seed: tuple[int, ...]


class Experience(NamedTuple):
    """Decisions, each cut down to its candidate nodes."""

    features: Floats  # [decision, candidate, feature]
    base: Floats  # [decision, candidate]: completion time in average pulls; infinite if masked
    action: Ints
    log_probability: Floats
    advantage: Floats


class Played(NamedTuple):
    cost: Doubles  # [world, replica, pod], as a share of the world's mean start-up
    startup_s: Doubles  # [world, replica]
    application: Ints  # [world, pod]


def search_job(job: Job, linear: Floats) -> tuple[Doubles, float]:
    """Try mirrored changes to the linear part, as served. Returns the cost's gradient, and the start-up."""
    settings, rng = job.settings, np.random.default_rng(job.seed)
    batch = _draw_batch(job, rng)
    half = rng.standard_normal((len(batch.worlds) // 2, 1, len(AMOUNTS)), np.float32)
    noise = np.concatenate([half, -half], axis=1).reshape(-1, len(AMOUNTS)) * settings_mask(settings)
    weights = linear + np.float32(settings.search_sigma) * noise

    def policy(view: View, estimate: Estimate, history: History) -> Floats:
        encoded = encode(view, estimate, history)
        correction: Floats = np.einsum("fen,ef->en", encoded.features[: len(AMOUNTS)], weights)
        return estimate.finish_s + encoded.unit_s * correction

    played = _play(batch, served(policy), settings, rng)
    cost = played.cost.mean(axis=2)
    excess = np.clip(cost - cost.mean(axis=1, keepdims=True), -0.2, 0.2)  # one jammed queue must not steer
    return excess.ravel() @ noise / len(noise), _typical(played.startup_s)


def settings_mask(settings: Settings) -> Floats:
    return np.array([name not in settings.hidden_features for name in AMOUNTS], np.float32)


def ppo_job(job: Job, network: Network) -> tuple[Experience, float]:
    """Sample from the policy. Returns the decisions that could have gone otherwise, and the start-up."""
    settings, rng = job.settings, np.random.default_rng(job.seed)
    batch = _draw_batch(job, rng)
    each = batch.episode_index
    kept: list[tuple[Floats, Floats, Ints, Floats]] = []
    unsure: list[Bools] = []
    candidates = np.arange(settings.candidates)

    def sample(turn: Turn) -> Ints:
        view, estimate = turn.view, turn.estimate
        encoded = encode(view, estimate, batch.history)
        base = np.where(mask(view, estimate).allowed, estimate.finish_s / encoded.unit_s, np.inf)
        base -= base.min(axis=1, keepdims=True)
        flat = torch.from_numpy(encoded.features.reshape(len(FEATURES), -1))
        cost = base + network(flat).numpy().reshape(base.shape)
        nodes = cost.argsort(axis=1)[:, np.minimum(candidates, batch.nodes - 1)]
        base = np.where(candidates < batch.nodes, base[each, nodes], np.inf)
        cost = np.where(candidates < batch.nodes, cost[each, nodes], np.inf)
        logits = (cost[:, :1] - cost) / np.float32(settings.temperature)
        log_probability = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        action = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        unsure.append(log_probability[:, 0] < np.log(SURE_ABOVE))
        (rows,) = unsure[-1].nonzero()
        features = encoded.features.transpose(1, 2, 0)[rows[:, None], nodes[rows]]
        kept.append((features, base[rows], action[rows], log_probability[rows, action[rows]]))
        chosen: Ints = nodes[each[:, 0], action]
        return chosen

    with torch.inference_mode():
        played = _play(batch, sample, settings, rng)
    advantage = advantages(played.cost, played.application, settings.gamma, settings.gamma_same_image)
    by_step = advantage.reshape(len(batch.worlds), -1).T[np.array(unsure)].astype(np.float32)
    features, base, action, log_probability = (np.concatenate(column) for column in zip(*kept, strict=True))
    # A long episode has more decisions than a short one, and must not count for more.
    return Experience(features, base, action, log_probability, by_step), _typical(played.startup_s)


def _draw_batch(job: Job, rng: np.random.Generator) -> Batch:
    settings, shape = job.settings, random_shape(rng)

    def draw_setting() -> Setting:
        return given or Setting(random_scenario(shape, rng))

    given = job.scenarios[rng.integers(len(job.scenarios))] if job.scenarios else None
    worlds = [draw_setting().draw((*job.seed, 0))]
    work = len(worlds[0].pods.work) * (1 + len(worlds[0].fleet) / NODES_PER_POD_OF_WORK)
    count = np.clip(round(1.5 * settings.batch_pods / work / settings.replicas), 2, MAX_WORLDS)
    worlds += [draw_setting().draw((*job.seed, index)) for index in range(1, count)]
    return Batch([world for world in worlds for _ in range(settings.replicas)])


def _play(batch: Batch, scheduler: Scheduler, settings: Settings, rng: np.random.Generator) -> Played:
    replicas, objective = settings.replicas, settings.objective
    worlds = len(batch.worlds) // replicas
    restarts = np.where(
        rng.random(worlds) < settings.restart_share, rng.integers(batch.pods, size=worlds), -1
    )
    restarts_by_episode, restart_steps = restarts.repeat(replicas), set(restarts.tolist())
    imbalance = np.zeros((len(batch.worlds), batch.pods))

    def watched(turn: Turn) -> Ints:
        if batch.placed in restart_steps:
            for episode in np.flatnonzero(restarts_by_episode == batch.placed):
                batch.history.forget(episode)
        nodes = scheduler(turn)
        if objective.imbalance:
            load = 1 - turn.view.free_slots / turn.view.slots
            mean_load = load.mean(axis=1, where=turn.view.alive)
            imbalance[:, batch.placed] = load[batch.episode_index[:, 0], nodes] - mean_load
        return nodes

    outcomes = batch.run(watched)
    startup_s = np.array([outcome.startup_s for outcome in outcomes])
    cost = (
        objective.startup * startup_s
        + objective.compute * np.array([outcome.run_s for outcome in outcomes])
        + objective.gigabyte * np.array([outcome.downloaded_bytes for outcome in outcomes]) / 1e9
        + objective.imbalance * imbalance
    ).reshape(worlds, replicas, -1)
    mean_startup_s = startup_s.mean(axis=1).reshape(worlds, replicas)
    application = np.array([world.pods.template for world in batch.worlds[::replicas]])
    return Played(cost / mean_startup_s.mean(axis=1)[:, None, None], mean_startup_s, application)


def _typical(startup_s: Doubles) -> float:
    return float(np.exp(np.log(startup_s).mean()))
