"""Score nodes for kube-scheduler, over HTTP.

Serves /prioritize, /healthz, /readyz and /metrics.

Examples:
  ldls extender --kubeconfig ~/.kube/config
  ldls extender --snapshot examples/snapshot.json --port 8888
"""

import argparse
import logging
import os
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from extender.registry import options as registry_options

DEFAULT_PORT = 8888
DEFAULT_CROWD_LIMIT = 10  # ldls.scoring.scores has the same; importing it would load NumPy for `--help`


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--kubeconfig",
        type=Path,
        metavar="FILE",
        help="the cluster to watch (default: $KUBECONFIG, ~/.kube/config, or the pod's service account)",
    )
    source.add_argument(
        "--snapshot",
        type=Path,
        metavar="FILE",
        help="read the output of `kubectl get nodes,pods,nodeinventories -A -o json` instead of a cluster",
    )
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on; '' for all (%(default)s)")
    parser.add_argument(
        "--port", type=_within(0, 65535), default=DEFAULT_PORT, metavar="N", help="0 for any (%(default)s)"
    )
    parser.add_argument(
        "--allow-calls-from",
        type=_network,
        action="append",
        default=[],
        metavar="CIDR",
        help="also answer /prioritize from these addresses; may be repeated (default: loopback only)",
    )
    parser.add_argument(
        "--scheduler-name",
        action="append",
        default=[],
        metavar="NAME",
        help="score only pods with this schedulerName; may be repeated (default: all)",
    )
    parser.add_argument(
        "--policy", default="ldls", metavar="NAME", help="ldls (default), earliest-start or earliest-finish"
    )
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="a file from `ldls train` (default: shipped)"
    )
    parser.add_argument(
        "--crowd-limit",
        type=_within(1, 1_000_000),
        default=DEFAULT_CROWD_LIMIT,
        metavar="N",
        help="mask a node with N more pods of one workload than the emptiest; lower spreads more "
        "(%(default)s)",
    )
    parser.add_argument("--no-events", action="store_true", help="write no Event about each placed pod")
    parser.add_argument(
        "--lease",
        metavar="NAMESPACE/NAME",
        help="of the kube-scheduler in this pod; a standby deletes a leader whose extender stays down",
    )
    parser.add_argument("--log-level", choices=("debug", "info", "warning", "error"), default="info")
    registry_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    # The arrays are small: BLAS threads would only spin on the cores that kube-scheduler needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from extender.server import serve

    logging.basicConfig(level=args.log_level.upper(), format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    serve(args)


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a range such as 10.0.0.0/24, not {text!r}") from None


def _within(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"write a whole number from {least} to {most}, not {text!r}")
        return int(text)

    return parse
