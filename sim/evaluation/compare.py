"""Runs policies on the same seeds, on all cores."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sim.evaluation.contenders import Progress, variants
from sim.physics.episode import Outcome
from sim.workers import worker_pool
from sim.world.ranges import Doubles
from sim.world.world import Setting, World

MAX_BATCH_EPISODES = 20
MAX_BATCH_CELLS = 100_000_000  # layers by nodes by episodes, which bounds a worker's memory
MAX_BATCH_PODS = 2_000_000
PROGRESS_EVERY_S = 0.2
CDF_SHARES = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class Run:
    """One policy on one seed."""

    figures: dict[str, float]
    startup_quantiles_s: Doubles  # at CDF_SHARES
    load_by_node: Doubles  # the mean share of its slots in use, from the first arrival to the last end
    gb_by_node: Doubles


@dataclass(frozen=True)
class Result:
    variant: str
    runs: list[Run]  # by seed

    def by_seed(self, figure: str) -> Doubles:
        return np.array([run.figures[figure] for run in self.runs])


def compare(
    setting: Setting,
    names: Sequence[str],
    seeds: Sequence[int],
    model: Path | None = None,
    on_progress: Progress = lambda done, total: None,
) -> dict[str, Result]:
    contenders = [(name, variant) for name in names for variant in variants(name, model)]
    jobs = list(product(contenders, in_batches(setting, seeds)))
    # One job can be most of the run, so each keeps its percentage in a byte of a file that all have mapped.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, worker_pool(len(jobs)) as pool:
        gauges = Path(folder, "percent")
        percent = np.memmap(gauges, np.uint8, "w+", shape=len(jobs))
        futures = [
            pool.submit(_run, setting, *contender, model, chunk, (gauges, index))
            for index, (contender, chunk) in enumerate(jobs)
        ]
        running = set(futures)
        while running:
            done, running = wait(running, PROGRESS_EVERY_S)
            for future in done:
                future.result()
            on_progress(int(percent.sum()), 100 * len(jobs))
    runs: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
    for (contender, _), future in zip(jobs, futures, strict=True):
        runs[contender] += future.result()
    return {
        name: min(
            (Result(variant, each) for (owner, variant), each in runs.items() if owner == name),
            key=lambda result: result.by_seed("startup_mean_s").mean(),
        )
        for name in names
    }


def in_batches(setting: Setting, seeds: Sequence[int]) -> list[Sequence[int]]:
    """As many seeds at a time as a worker's memory should hold."""
    sample = setting.draw(seeds[0])
    cells, pods = len(sample.row_bytes) * len(sample.fleet), len(sample.pods.work)
    size = max(1, min(MAX_BATCH_EPISODES, MAX_BATCH_CELLS // cells, MAX_BATCH_PODS // pods))
    return [seeds[start : start + size] for start in range(0, len(seeds), size)]


def _run(
    setting: Setting,
    name: str,
    variant: str,
    model: Path | None,
    seeds: Sequence[int],
    gauge: tuple[Path, int],
) -> list[Run]:
    file, index = gauge
    percent = np.memmap(file, np.uint8, "r+")

    def on_pod(done: int, total: int) -> None:
        percent[index] = 100 * done // total

    worlds = [setting.draw(seed) for seed in seeds]
    runs = list(map(_measure, worlds, variants(name, model, on_pod)[variant](worlds)))
    percent[index] = 100
    return runs


def _measure(world: World, outcome: Outcome) -> Run:
    def by_node(weights: Doubles) -> Doubles:
        placed = outcome.node >= 0
        return np.bincount(outcome.node[placed], weights[placed], len(world.fleet)).astype(float)

    figures = {
        "startup_mean_s": outcome.startup_s.mean(),
        "startup_p95_s": np.quantile(outcome.startup_s, 0.95),
        "completion_mean_s": outcome.completion_s.mean(),
        "downloaded_gb": outcome.downloaded_bytes.sum() / 1e9,
        "peer_gb": outcome.peer_bytes.sum() / 1e9,
    }
    if outcome.choice_share is not None:
        figures["choice_share"] = np.float64(outcome.choice_share)
    arrival_s = np.array(world.pods.arrival_s)
    freed_s = arrival_s + outcome.completion_s + world.scenario.overheads.stop_s
    held_s = freed_s - (arrival_s if outcome.placed_s is None else outcome.placed_s)
    span_s = freed_s.max() - arrival_s[0] or 1.0  # pods that take no time hold no slot
    return Run(
        figures={name: float(value) for name, value in figures.items()},
        startup_quantiles_s=np.quantile(outcome.startup_s, CDF_SHARES),
        load_by_node=by_node(held_s) / (world.fleet.slots * span_s),
        gb_by_node=by_node(outcome.downloaded_bytes + outcome.peer_bytes) / 1e9,
    )
