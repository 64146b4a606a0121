"""A real multi-node cluster for tests and benchmarks: kind where Docker runs, else Linux namespaces.

    with running([Node(rate_mbps=50), Node(rate_mbps=200)]) as cluster:
        image = cluster.push_image("app:1", [Layer("base", 30_000_000)])
        cluster.kubectl("run", "app", "--image", image)

`interface.py` lists what a cluster can do; `python -m tests.cluster --help` is the way in by hand.
"""

from tests.cluster.images import Layer
from tests.cluster.interface import Cluster, Node
from tests.cluster.lifecycle import attach, running, why_unavailable
from tests.cluster.shell import CommandError, wait_until

__all__ = ["Cluster", "CommandError", "Layer", "Node", "attach", "running", "wait_until", "why_unavailable"]
