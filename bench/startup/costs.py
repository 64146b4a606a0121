"""This machine's fixed costs, for the simulator. They are measured on an idle cluster of their own."""

import statistics
import time

from bench.startup.pods import connected
from bench.startup.run import CONTAINERD
from bench.startup.workload import NODES
from tests.cluster import Layer, Node, images, running

LAYERS = 8  # as in a typical image
LARGE_MB = 160
UNSHAPED_MBPS = 20_000


def measure() -> dict[str, float]:
    small = [Layer(f"small-{index}", 1000) for index in range(LAYERS)]
    large = [Layer(f"large-{index}", LARGE_MB * 1_000_000 // LAYERS) for index in range(LAYERS)]
    images.build(large)
    stops_s = []
    with running([Node(UNSHAPED_MBPS, containerd=CONTAINERD)] * NODES) as cluster, connected(cluster) as pods:
        small_image, large_image = cluster.push_image("small:1", small), cluster.push_image("large:1", large)
        rounds = {"small": small_image, "warm": small_image, "large": large_image}
        for kind, image in rounds.items():
            for index, node in enumerate(cluster.nodes):
                # The kubelet looks for ended containers once a second: these end all across that second.
                pods.create(f"{kind}-{node}", image, 1 + index / NODES, nodeName=node)
                pods.wait_until_none_is("Pending", "Running", every_s=0.1)
                stops_s.append(time.time() - pods.logged_at(f"{kind}-{node}", "finished"))
        timings = {kind: pods.timings([f"{kind}-{node}" for node in cluster.nodes]) for kind in rounds}
    pull_s = statistics.median(timing.pull_s for timing in timings["small"])
    unpack_s = statistics.median(timing.pull_s for timing in timings["large"]) - pull_s
    return {
        "pull_s": round(pull_s, 2),
        "start_s": round(statistics.mean(timing.startup_s for timing in timings["warm"]), 2),
        "stop_s": round(statistics.mean(stops_s), 2),
        "unpack_mb_per_s": round(LARGE_MB / unpack_s),
    }
