"""The test cluster, by hand.

python -m tests.cluster install
python -m tests.cluster up --nodes 3 &
python -m tests.cluster exec kubectl get nodes
python -m tests.cluster exec --node node2 ctr -n k8s.io images ls
python -m tests.cluster down
"""

import argparse
import os
import signal
import sys

from tests.cluster import Node, lifecycle, programs, wait_until
from tests.cluster.namespaces import processes

HOLDER = programs.CACHE / "holder.pid"  # set by `up` alone, so `down` never ends a test's cluster


def up(args):
    node = Node(args.rate_mbps, args.discard_unpacked_layers, args.containerd, args.parallel_pulls)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with lifecycle.running([node] * args.nodes) as cluster:
        processes.record(HOLDER, os.getpid())
        print(
            f"Ready: {', '.join(cluster.nodes)}; registry {cluster.registry}. Ctrl-C removes it.", flush=True
        )
        signal.pause()


def down(_):
    if holder := processes.recorded(HOLDER):
        holder.terminate()
        wait_until(lambda: not processes.recorded(HOLDER), 300, "the cluster to be removed")
    else:
        lifecycle.remove_leftovers()


def execute(args):
    cluster = lifecycle.attach()
    argv = [*map(str, cluster.command_prefix(args.node)), *args.argv]
    os.execvpe(argv[0], argv, cluster.environment())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser(
        "install", help=f"install the namespace cluster's programs in {programs.CACHE}"
    )
    command.set_defaults(run=lambda _: programs.install())

    command = commands.add_parser("up", help="run a cluster until Ctrl-C or `down`")
    command.add_argument("--nodes", type=int, default=3)
    command.add_argument("--rate-mbps", type=float, default=Node.rate_mbps)
    command.add_argument("--containerd", choices=programs.CONTAINERD_SUITES, default=Node.containerd)
    command.add_argument("--discard-unpacked-layers", action="store_true")
    command.add_argument("--parallel-pulls", action="store_true")
    command.set_defaults(run=up)

    command = commands.add_parser("down", help="remove the cluster of `up`, or one whose owner was killed")
    command.set_defaults(run=down)

    command = commands.add_parser("exec", help="run a command beside the control plane, or on a node")
    command.add_argument("--node")
    command.add_argument("argv", nargs=argparse.REMAINDER)
    command.set_defaults(run=execute)

    args = parser.parse_args()
    try:
        args.run(args)
    except RuntimeError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
