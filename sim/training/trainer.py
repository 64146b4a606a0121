"""One training run, an iteration at a time. Its result depends on the seed, not on the number of cores."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from ldls.errors import InputError
from ldls.formats.files import write_whole
from ldls.scoring.features import AMOUNTS, FEATURES
from ldls.scoring.view import Floats
from sim.training.experience import collect
from sim.training.network import Network
from sim.training.ppo import improve
from sim.training.rollout import Job
from sim.training.search import search_gradient
from sim.training.settings import Settings
from sim.world.world import Setting

Map = Callable[[Callable[[Job], Any], Iterable[Job]], Iterable[Any]]
Statistics = list[dict[str, float]]  # by job
SAMPLE_ROWS = 10_000


class Trainer:
    def __init__(self, settings: Settings, scenarios: Sequence[Setting]) -> None:
        self.settings, self._scenarios = settings, scenarios
        self.curve: list[dict[str, Any]] = []  # one entry for each finished iteration
        phases = {
            "search": settings.search_iterations,
            "ppo": settings.ppo_iterations,
            "polish": settings.polish_iterations,
        }
        # Each iteration's phase, and the share of that phase still to come, by which its step shrinks.
        self.plan = [(phase, 1 - done / count) for phase, count in phases.items() for done in range(count)]
        torch.manual_seed(settings.seed)
        self.network = Network(
            hidden=settings.hidden, factors=settings.factors, hide=settings.hidden_features
        )
        objective = settings.objective
        with torch.no_grad():  # start as the greedy rule for this objective
            for name, weight in (
                ("queue", objective.startup),
                ("pull", objective.startup),
                ("compute", objective.compute),
            ):
                self.network.linear[AMOUNTS.index(name)] = weight - 1
        self._search = torch.optim.Adam([self.network.linear], betas=(0.6, 0.95))
        self._velocity = torch.zeros(())

    def step(self, run_jobs: Map) -> None:
        iteration, settings = len(self.curve), self.settings
        phase, left = self.plan[iteration]
        jobs = [Job(settings, self._scenarios, iteration, index) for index in range(settings.batches)]
        if phase == "ppo":
            statistics = self._ppo_step(jobs, run_jobs, left)
        else:
            rate = settings.search_rate if phase == "search" else settings.polish_rate
            statistics = self._search_step(jobs, run_jobs, rate * left)
        means = {
            name: float(np.mean([each[name] for each in statistics if name in each]))
            for name in max(statistics, key=len)
        }
        self.curve.append({"iteration": iteration, "phase": phase, **means})

    def save(self, path: Path) -> None:
        state = {
            "run": self._describe(),
            "curve": self.curve,
            "network": self.network.state_dict(),
            "search": self._search.state_dict(),
            "velocity": self._velocity,
        }
        content = io.BytesIO()
        torch.save(state, content)
        write_whole(path, content.getvalue())

    def resume(self, path: Path) -> None:
        try:
            state = torch.load(path, weights_only=True)
            same_run = state["run"] == self._describe()
        except Exception:  # torch raises whatever its reader met
            raise InputError(f"{path}: not a readable checkpoint; delete it to start again") from None
        if not same_run:
            raise InputError(f"{path}: left by a run with other options; repeat them, or delete the file")
        self.curve, self._velocity = state["curve"], state["velocity"]
        self.network.load_state_dict(state["network"])
        self._search.load_state_dict(state["search"])

    def _search_step(self, jobs: list[Job], run_jobs: Map, rate: float) -> Statistics:
        results = list(run_jobs(partial(search_gradient, network=self.network), jobs))
        self.network.linear.grad = torch.tensor(
            np.mean([gradient for gradient, _ in results], axis=0)
        ).float()
        self._search.param_groups[0]["lr"] = rate
        self._search.step()
        self._search.zero_grad()
        return [{"startup_s": startup_s} for _, startup_s in results]

    def _ppo_step(self, jobs: list[Job], run_jobs: Map, left: float) -> Statistics:
        network = self.network
        if not network.standardised:
            samples = np.concatenate(list(run_jobs(partial(_sample_features, network=network), jobs)))
            network.standardise(torch.from_numpy(samples).T)
        results = list(run_jobs(partial(improve, network=network), jobs))
        start = parameters_to_vector(network.parameters()).detach()
        change = torch.stack([torch.from_numpy(each) for each, _ in results]).mean(dim=0) - start
        self._velocity = self.settings.momentum * self._velocity + change
        vector_to_parameters(start + left * self._velocity, network.parameters())
        return [statistics for _, statistics in results]

    def _describe(self) -> str:
        return repr((self.settings, [each.scenario for each in self._scenarios]))


def _sample_features(job: Job, network: Network) -> Floats:
    features = collect(job, network)[0].features.reshape(-1, len(FEATURES))
    return features[:: 1 + len(features) // SAMPLE_ROWS]
