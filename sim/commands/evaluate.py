"""Compare scheduling policies on a scenario, in the simulator.

On the output of `ldls record`, it also says what LDLS would save on that cluster.

Examples:
  ldls evaluate recorded.yaml --report report.html
  ldls evaluate examples/scenarios/edge.yaml --policies stock,ldls --seeds 5 --report edge.html
"""

import argparse
import json
from pathlib import Path

from ldls.terminal.options import between

DEFAULT_SEEDS = 20
RECORDING_POLICIES = "stock,ldls"
# A long recording varies little from seed to seed, so it gets just enough seeds to place this many pods.
RECORDING_PLACEMENTS = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", type=Path, help="a scenario YAML file")
    parser.add_argument(
        "--policies",
        metavar="A,B",
        help="names or .onnx policy files (default: those of the physics; for a recording, stock,ldls)",
    )
    parser.add_argument(
        "--seeds", type=between(1, 1000), metavar="N", help="default: 20; fewer for a long recording"
    )
    parser.add_argument("--first-seed", type=between(0, 2**31), default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--model",
        type=Path,
        metavar="PATH",
        help="a policy file for `ldls`; under paper physics, also the `models` folder of `ldls reproduce`",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write a self-contained HTML page")


def run(args: argparse.Namespace) -> None:
    from ldls.formats.files import check_writable, write_whole
    from ldls.terminal.progress import progress_bar
    from sim.evaluation.compare import compare
    from sim.evaluation.contenders import choose_names, policy_files
    from sim.evaluation.report import render_page, render_table
    from sim.evaluation.saving import saving_of
    from sim.evaluation.summary import summarise
    from sim.paper.models import models_for
    from sim.world.world import load_setting, scenario_files

    setting = load_setting(args.scenario)
    policies, seed_count = args.policies, DEFAULT_SEEDS
    if setting.scenario.recording and setting.trace:
        policies = RECORDING_POLICIES if policies is None else policies
        seed_count = min(max(RECORDING_PLACEMENTS // len(setting.trace.arrivals), 2), DEFAULT_SEEDS)
    names = choose_names(policies, setting.scenario, args.model)
    if args.report:
        check_writable(args.report, scenario_files(args.scenario, setting) + policy_files(names, args.model))
    seeds = range(args.first_seed, args.first_seed + (args.seeds or seed_count))
    with models_for(setting, names, args.model) as model, progress_bar("Simulating") as on_progress:
        results = compare(setting, names, seeds, model, on_progress)
    summary = summarise(results, saving_of(setting, results))
    if args.report:
        write_whole(args.report, render_page(args.scenario.name, summary, results).encode())
    print(json.dumps(summary, indent=2) if args.json else render_table(args.scenario.name, summary))
