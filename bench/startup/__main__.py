"""Measure pod start-up on six real kubelets under each scheduler. A run takes about five minutes.

    python -m bench.startup --catalog catalog.json --schedulers stock,ldls --seeds 0,1,2 --out results

Runs already saved under --out are not repeated.
"""

import argparse
import json
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.startup import costs, summary
from bench.startup.run import STOCK, run
from bench.startup.workload import Workload, draw, write_scenario
from ldls.errors import InputError
from ldls.formats.catalog import read_catalog
from tests.cluster import why_unavailable

SCHEDULERS = [STOCK, "ldls", "earliest-start", "earliest-finish"]


def scheduler_list(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(SCHEDULERS):
        raise argparse.ArgumentTypeError(f"choose among {','.join(SCHEDULERS)}")
    return names


def seed_list(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.startup", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--catalog", type=Path, required=True, help="the images to draw from")
    parser.add_argument("--schedulers", type=scheduler_list, default="stock,ldls,earliest-start")
    parser.add_argument("--seeds", type=seed_list, default="0,1,2")
    parser.add_argument("--pulls", choices=["serial", "parallel"], default="serial")
    parser.add_argument("--out", type=Path, required=True, help="a folder for results and scenarios")
    parser.add_argument("--summary-only", action="store_true", help="start no cluster; report what is saved")
    return parser.parse_args()


def load_or_measure(
    path: Path, measure: Callable[[], dict[str, Any]], summary_only: bool
) -> dict[str, Any] | None:
    if not path.exists() and not summary_only:
        if reason := why_unavailable():
            sys.exit(reason)
        print(f"Measuring {path}", file=sys.stderr, flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(measure(), indent=1))
        draft.replace(path)
        time.sleep(1)  # whoever waits for the cluster's lock gets it before the next run does
    return json.loads(path.read_text()) if path.exists() else None


def benchmark(args: argparse.Namespace, workloads: list[Workload]) -> None:
    fixed_costs = load_or_measure(args.out / "costs.json", costs.measure, args.summary_only)
    if fixed_costs is None:
        raise InputError(f"{args.out}: nothing is saved here; run without --summary-only")
    measured: dict[str, summary.BySeed] = defaultdict(dict)
    scenarios = {}
    for workload in workloads:
        folder = args.out / args.pulls / f"seed-{workload.seed}"
        for saved in filter(Path.exists, (folder / f"{name}.json" for name in SCHEDULERS)):
            if json.loads(saved.read_text())["workload"] != workload.fingerprint:
                raise InputError(f"{saved}: its `workload` came from another catalog; use a new --out")
        scenarios[workload.seed] = write_scenario(workload, args.pulls, fixed_costs, folder)
        for name in args.schedulers:
            measure = partial(run, workload, name, args.pulls)
            if result := load_or_measure(folder / f"{name}.json", measure, args.summary_only):
                measured[name][workload.seed] = summary.figures(result)

    predicted: dict[str, summary.BySeed] = defaultdict(dict)
    for seed, scenario in scenarios.items():
        for name, figures in summary.predict(scenario, args.schedulers).items():
            predicted[name][seed] = figures
    Console(width=140).print(summary.table(measured, predicted, f"{args.pulls.capitalize()} pulls"))


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, so the cluster is removed
    try:
        catalog = read_catalog(args.catalog)
        benchmark(args, [draw(catalog, seed) for seed in args.seeds])
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
