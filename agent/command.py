"""Publish this node's images, layers and speeds as its NodeInventory.

The chart runs one on every node. It only reads from the container runtime, whose socket needs root.

Example: ldls agent --node-name worker-1 --kubeconfig ~/.kube/config
"""

import argparse
import logging
import os
import re
from pathlib import Path

from ldls.errors import InputError

_NODE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--node-name", default=os.environ.get("NODE_NAME", ""), metavar="NAME", help="default: $NODE_NAME")
    add("--kubeconfig", type=Path, metavar="FILE", help="default: the pod's service account")
    add(
        "--socket",
        type=_socket,
        metavar="PATH",
        help="the runtime's socket on the host; default: look for it",
    )
    add("--host-root", type=Path, default=Path("/"), metavar="DIR", help="where the host's / is mounted")
    add(
        "--disk-path",
        type=Path,
        default=Path("/"),
        metavar="DIR",
        help="a directory on the image filesystem; default: /, which in a container is one",
    )
    add(
        "--peer-mirror",
        action="store_true",
        help="nodes pull from each other (Spegel, K3s's embedded mirror): learn that speed apart",
    )


def run(args: argparse.Namespace) -> int:
    if not _NODE_NAME.fullmatch(args.node_name):
        raise InputError(
            f"--node-name {args.node_name!r} is not a node's name; "
            "give one from `kubectl get nodes`, or set NODE_NAME"
        )
    for flag, path in (("--host-root", args.host_root), ("--disk-path", args.disk_path)):
        if not path.is_dir():
            raise InputError(f"{flag} {path} is not a directory; mount it, or give another")

    from agent.publishing.api import Api, load_configuration
    from agent.service import Agent, Settings

    api = Api(load_configuration(args.kubeconfig), args.node_name)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    return Agent(api, Settings(args.host_root, args.socket, args.disk_path, args.peer_mirror)).run()


def _socket(text: str) -> Path:
    """The kubelet and crictl write the path as unix:///run/..., and people copy it from there."""
    return Path(text.removeprefix("unix://")).absolute()
