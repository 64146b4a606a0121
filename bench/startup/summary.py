"""Measured means over seeds, their ratios to the stock scheduler's, and the simulator's predictions."""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from bench.startup.run import STOCK

Figures = dict[str, float]
BySeed = dict[int, Figures]
STARTUP, P95, BYTES = "startup_mean_s", "startup_p95_s", "downloaded_gb"


def figures(result: dict[str, Any]) -> Figures:
    """One run's figures, named as `ldls evaluate --json` names them."""
    startups_s = [pod["startup_s"] for pod in result["pods"]]
    return {
        STARTUP: statistics.mean(startups_s),
        P95: statistics.quantiles(startups_s, n=20, method="inclusive")[-1],
        BYTES: sum(result["downloaded_bytes"].values()) / 1e9,
    }


def predict(scenario: Path, schedulers: list[str]) -> dict[str, Figures]:
    """The simulator's figures; if it fails, its message is shown and the measurements stand alone."""
    command = [
        Path(sys.executable).with_name("ldls"),
        "evaluate",
        scenario,
        "--policies",
        ",".join(schedulers),
    ]
    done = subprocess.run([*command, "--json"], stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout)["policies"] if done.returncode == 0 else {}


def table(measured: dict[str, BySeed], predicted: dict[str, BySeed], title: str) -> Table:
    headings = ["Scheduler", "Seed", "Start-up s", "p95 s", "GB", "Times sooner", "Of stock's bytes"]
    result = Table(*headings, "Simulated s", "Simulated GB", title=title, box=box.MARKDOWN)
    for scheduler, runs in measured.items():
        for seeds in [*([seed] for seed in runs), *([list(runs)] if len(runs) > 1 else [])]:
            cells = _cells(seeds, runs, measured.get(STOCK, {}), predicted.get(scheduler, {}))
            result.add_row(scheduler, "mean" if len(seeds) > 1 else str(seeds[0]), *cells)
    return result


def _cells(seeds: list[int], runs: BySeed, stock: BySeed, simulated: BySeed) -> list[str]:
    def mean(source: BySeed, figure: str) -> float:
        return statistics.mean(source[seed][figure] for seed in seeds)

    ratios = predictions = ["", ""]
    if stock.keys() >= set(seeds):  # only the same seeds are comparable
        ratios = [
            f"{mean(stock, STARTUP) / mean(runs, STARTUP):.2f}",
            f"{mean(runs, BYTES) / mean(stock, BYTES):.0%}",
        ]
    if simulated.keys() >= set(seeds):
        predictions = [
            f"{mean(simulated, figure):.2f} ({mean(simulated, figure) / mean(runs, figure) - 1:+.0%})"
            for figure in (STARTUP, BYTES)
        ]
    return [*(f"{mean(runs, figure):.2f}" for figure in (STARTUP, P95, BYTES)), *ratios, *predictions]
