"""One training run, an iteration at a time. Its result depends on the seed, not on the number of cores."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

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
SAMPLE_ROWS = 10_000


class Trainer:
    def __init__(self, settings: Settings, scenarios: Sequence[Setting]) -> None:
        self.settings, self._scenarios = settings, scenarios
        self.curve: list[dict[str, Any]] = []  # one entry for each finished iteration
        torch.manual_seed(settings.seed)
        self.network = Network(
            hidden=settings.hidden, factors=settings.factors, hide=settings.hidden_features
        )
        with torch.no_grad():  # start as the greedy rule for this objective
            self.network.linear[AMOUNTS.index("compute")] = settings.objective.compute - 1
            for name in ("queue", "pull"):
                self.network.linear[AMOUNTS.index(name)] = settings.objective.startup - 1
        self._velocity = torch.zeros(())
        self._search = torch.optim.Adam([self.network.linear], betas=(0.6, 0.95))

    @property
    def iterations(self) -> int:
        return self.settings.search_iterations + self.settings.ppo_iterations

    def step(self, run_jobs: Map) -> None:
        iteration, settings = len(self.curve), self.settings
        jobs = [Job(settings, self._scenarios, iteration, index) for index in range(settings.batches)]
        if iteration < settings.search_iterations:
            phase, statistics = "search", self._search_step(jobs, run_jobs)
        else:
            phase, statistics = "ppo", self._ppo_step(jobs, run_jobs)
        means = {
            name: float(np.mean([each[name] for each in statistics if name in each]))
            for name in max(statistics, key=len)
        }
        self.curve.append({"iteration": iteration, "phase": phase, **means})

    def _search_step(self, jobs: list[Job], run_jobs: Map) -> list[dict[str, float]]:
        settings, linear = self.settings, self.network.linear
        results = list(run_jobs(partial(search_gradient, linear=linear.detach().numpy()), jobs))
        linear.grad = torch.tensor(np.mean([gradient for gradient, _ in results], axis=0)).float()
        progress = len(self.curve) / settings.search_iterations
        self._search.param_groups[0]["lr"] = settings.search_rate * (1 - progress)
        self._search.step()
        return [{"startup_s": startup_s} for _, startup_s in results]

    def _ppo_step(self, jobs: list[Job], run_jobs: Map) -> list[dict[str, float]]:
        settings, network = self.settings, self.network
        if not network.scale.any():
            samples = np.concatenate(list(run_jobs(partial(_sample_features, network=network), jobs)))
            network.standardise(torch.from_numpy(samples).T)
        progress = (len(self.curve) - settings.search_iterations) / settings.ppo_iterations
        rate = settings.learning_rate
        results = list(run_jobs(partial(improve, network=network, learning_rate=rate), jobs))
        mean = torch.stack([parameters for parameters, _ in results]).mean(dim=0)
        start = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
        self._velocity = settings.momentum * self._velocity + mean - start
        step = settings.outer_rate * (1 - progress) * self._velocity
        torch.nn.utils.vector_to_parameters(start + step, network.parameters())
        return [statistics for _, statistics in results]

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        states = [part.state_dict() for part in (self.network, self._search)]
        torch.save({"run": self._describe(), "curve": self.curve, "states": states}, content)
        write_whole(path, content.getvalue())

    def resume(self, path: Path) -> None:
        try:
            saved = torch.load(path, weights_only=True)
            same_run = saved["run"] == self._describe()
        except Exception:  # torch raises whatever its unpickler met
            raise InputError(f"{path}: not a readable checkpoint; delete it to start again") from None
        if not same_run:
            raise InputError(f"{path}: left by a run with other options; repeat them, or delete the file")
        self.curve = saved["curve"]
        for part, state in zip((self.network, self._search), saved["states"], strict=True):
            part.load_state_dict(state)

    def _describe(self) -> str:
        return repr((self.settings, [each.scenario for each in self._scenarios]))


def _sample_features(job: Job, network: Network) -> Floats:
    features = collect(job, network)[0].features.reshape(-1, len(FEATURES))
    return features[:: 1 + len(features) // SAMPLE_ROWS]
