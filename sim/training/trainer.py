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
from ldls.scoring.features import AMOUNTS
from sim.training.network import Network
from sim.training.ppo import update
from sim.training.rollout import Experience, Job, ppo_job, search_job
from sim.training.settings import Settings
from sim.world.world import Setting

Map = Callable[[Callable[[Job], Any], Iterable[Job]], Iterable[Any]]
# Evaluation seeds are single numbers, so these never draw an evaluation's world.
TRAINING_STREAM = 7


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
        self._search = torch.optim.Adam([self.network.linear], betas=(0.6, 0.95))
        self._ppo = torch.optim.Adam(self.network.parameters())

    @property
    def iterations(self) -> int:
        return self.settings.search_iterations + self.settings.ppo_iterations

    def step(self, run_jobs: Map) -> None:
        iteration, settings = len(self.curve), self.settings
        seed = (settings.seed, TRAINING_STREAM, iteration)
        jobs = [Job(settings, self._scenarios, (*seed, batch)) for batch in range(settings.batches)]
        if iteration < settings.search_iterations:
            results = list(run_jobs(partial(search_job, linear=self.network.linear.detach().numpy()), jobs))
            self.network.linear.grad = torch.tensor(np.mean([each for each, _ in results], axis=0)).float()
            _anneal(self._search, settings.search_rate, iteration / settings.search_iterations)
            self._search.step()
            entry: dict[str, Any] = {"phase": "search"}
        else:
            done = iteration - settings.search_iterations
            results = list(run_jobs(partial(ppo_job, network=self.network), jobs))
            experience = Experience(*map(np.concatenate, zip(*(each for each, _ in results), strict=True)))
            if not done and len(experience.action) > 1:
                self.network.standardise(torch.from_numpy(experience.features).flatten(0, 1).T)
            _anneal(self._ppo, settings.learning_rate, done / settings.ppo_iterations)
            rng = np.random.default_rng(seed)
            entry = {"phase": "ppo", **update(self.network, self._ppo, experience, settings, rng)}
        startup_s = float(np.exp(np.mean([np.log(each) for _, each in results])))
        self.curve.append({"iteration": iteration, "startup_s": startup_s, **entry})

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        states = [part.state_dict() for part in (self.network, self._search, self._ppo)]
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
        for part, state in zip((self.network, self._search, self._ppo), saved["states"], strict=True):
            part.load_state_dict(state)

    def _describe(self) -> str:
        return repr((self.settings, [each.scenario for each in self._scenarios]))


def _anneal(optimizer: torch.optim.Optimizer, rate: float, progress: float) -> None:
    optimizer.param_groups[0]["lr"] = rate * (1 - progress)
