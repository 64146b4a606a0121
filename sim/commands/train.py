"""Train a policy in the simulator, on up to four cores.

With no scenario it trains on random fleets, which is how the shipped policy is made.
Ctrl-C stops it, and the same command then goes on from where it was.

Example:
  ldls train --out policy.onnx
  ldls train recorded.yaml --from-shipped --out policy.onnx
"""

import argparse
import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ldls.errors import InputError
from ldls.terminal.options import between

if TYPE_CHECKING:
    from sim.training.settings import Settings

FINE_TUNING: dict[str, Any] = {"iterations": 12, "batch_pods": 150_000, "learning_rate": 0.04}


def configure(parser: argparse.ArgumentParser) -> None:
    weight, count = between(0.0, 1e6), between(0, 100_000)
    parser.add_argument("scenarios", type=Path, nargs="*", metavar="SCENARIO", help="train on these instead")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the policy file to write")
    parser.add_argument("--seed", type=between(0, 2**31), metavar="N", help="default: 0")
    parser.add_argument("--from-shipped", action="store_true", help="fine-tune the shipped policy")
    parser.add_argument("--iterations", type=count, metavar="N", help="default: 80, or 12 to fine-tune")
    parser.add_argument("--batch-pods", type=between(100, 10**7), metavar="N", help="placements in a batch")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    costs = parser.add_argument_group("objective", "What a pod costs; docs/training.md has the defaults.")
    costs.add_argument("--startup-weight", type=weight, metavar="W", help="for each second until it starts")
    costs.add_argument("--compute-weight", type=weight, metavar="W", help="for each second that it runs")
    costs.add_argument("--gigabyte-weight", type=weight, metavar="W", help="for each GB from the registry")
    costs.add_argument("--balance-weight", type=weight, metavar="W", help="for a full node among empty ones")
    ablations = parser.add_argument_group("ablations")
    ablations.add_argument("--no-fm", action="store_true", help="leave out the factorization machine")
    ablations.add_argument("--no-look-ahead", action="store_true", help="hide the features about later pods")


def run(args: argparse.Namespace) -> None:
    if args.from_shipped and not args.scenarios:
        raise InputError("--from-shipped needs a scenario to tune for; `ldls record` writes one")
    if args.from_shipped and (args.no_fm or args.no_look_ahead):
        raise InputError("--from-shipped keeps the shipped network's parts; leave out the ablation")
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError('training needs torch and onnx; in a clone, run `pip install ".[train]"`')

    from ldls.formats.files import check_writable
    from ldls.scoring.model import SHIPPED
    from ldls.terminal.progress import progress_bar
    from sim.training import holdout
    from sim.training.run import checkpoint_path, curve_path, train
    from sim.world.world import load_setting, scenario_files

    settings = _settings(args)
    scenarios = [load_setting(path) for path in args.scenarios]
    inputs = [file for files in map(scenario_files, args.scenarios, scenarios) for file in files]
    check_writable(args.out, [*inputs, SHIPPED] if args.from_shipped else inputs)
    seen = list(map(holdout.training_part, args.scenarios, scenarios)) if args.from_shipped else scenarios
    try:
        with progress_bar("Training") as on_progress:
            train(settings, seen, args.out, on_progress)
    except KeyboardInterrupt:
        print(f"Stopped. The same command goes on from {checkpoint_path(args.out)}.", file=sys.stderr)
        raise
    result = {"policy": str(args.out), "curve": str(curve_path(args.out))}
    lines = [f"Wrote {args.out}, and its learning curve to {curve_path(args.out)}."]
    if args.from_shipped:
        with progress_bar("Comparing") as on_progress:
            result |= holdout.judge(scenarios, args.out, settings.objective, on_progress)
        lines.append(holdout.describe(result))
    print(json.dumps(result, indent=2) if args.json else "\n".join(lines))


def _settings(args: argparse.Namespace) -> "Settings":
    from sim.training.settings import Objective, Settings

    def given(**options: Any) -> dict[str, Any]:
        return {name: value for name, value in options.items() if value is not None}

    weights = given(
        startup=args.startup_weight,
        compute=args.compute_weight,
        gigabyte=args.gigabyte_weight,
        imbalance=args.balance_weight,
    )
    options = given(
        seed=args.seed,
        iterations=args.iterations,
        batch_pods=args.batch_pods,
        factors=0 if args.no_fm else None,
    )
    return Settings(
        objective=Objective(**weights),
        from_shipped=args.from_shipped,
        look_ahead=not args.no_look_ahead,
        **(FINE_TUNING if args.from_shipped else {}) | options,
    )
