"""The agent's and the inventory's figures in docs/agent.md.

    python -m bench.agent [format] [budget] [footprint] [speeds]

`footprint` and `speeds` start containerd, so they need root and `python -m tests.cluster install`.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil

from ldls.formats import inventory
from tests.agent import oci
from tests.agent.api_server import ApiServer
from tests.agent.fleet import Fleet, made_up_inventory
from tests.agent.machine import machine
from tests.agent.process import agent_process
from tests.cluster.shell import wait_until

MB = 1_000_000
IDLE_S = 40  # two relists and two heartbeats


def format_figures():
    for images in (200, 2000, 5000):
        resource = inventory.to_resource("node", made_up_inventory(images))
        held = inventory.decode(json.dumps(resource["spec"]).encode())
        size_kib = len(json.dumps(resource)) / 1024
        print(
            f"{images} images: {size_kib:.0f} KiB, {len(held.images)} listed, {len(held.snapshots)} snapshots"
        )
    resources = [inventory.to_resource("node", made_up_inventory(100, seed=seed)) for seed in range(50)]
    specs = [json.dumps(resource["spec"]).encode() for resource in resources] * 100
    seconds = []
    for decode in (inventory.decode, json.loads):
        started_s = time.process_time()
        for spec in specs:
            decode(spec)
        seconds.append(time.process_time() - started_s)
    print(f"5000 inventories of 100 images: {seconds[0]:.2f} s, {seconds[0] / seconds[1]:.0f}x json.loads")


def budget_figures():
    for nodes in (6, 100, 1000, 5000):
        for busy in (True, False):
            fleet = Fleet(nodes, busy=busy)
            fleet.run_until(2000)
            peak = max(Counter(int(at_s // 10) for at_s, _ in fleet.writes).values()) / 10
            mean = sum(at_s >= 1000 for at_s, _ in fleet.writes) / 1000
            print(f"{nodes} nodes, busy {busy}: {mean:.1f} writes/s, {peak:.1f} in the worst 10 s")


@contextmanager
def watched(node):
    with ApiServer(node.folder) as api:
        api.add_node("node")
        with agent_process(api, node) as process:
            wait_until(api.inventory, what="the first write")
            yield api, psutil.Process(process.pid)


def core_share(process, action):
    started_s, before = time.monotonic(), process.cpu_times()
    action()
    after = process.cpu_times()
    return (after.user + after.system - before.user - before.system) / (time.monotonic() - started_s)


def footprint_figures():
    with machine() as node:
        containerd = node.containerd("1.7")
        bases = [[oci.layer(f"base{base}-{depth}") for depth in range(4)] for base in range(10)]
        own = ([oci.layer(f"app{number}-{depth}") for depth in range(4)] for number in range(200))
        containerd.load(
            {f"example.com/app:{n}": oci.image(*bases[n % 10], *layers) for n, layers in enumerate(own)}
        )
        name = node.push("large:1", oci.image(*(oci.layer(f"large{part}", 20 * MB) for part in range(3))))
        node.set_rate(50)
        with watched(node) as (api, process):
            time.sleep(3)
            idle = core_share(process, lambda: time.sleep(IDLE_S))
            size_kib, images = len(json.dumps(api.writes[-1][1])) / 1024, len(api.inventory().images)
            pulling = core_share(process, lambda: containerd.pull(name))
            print(
                f"{images} images: {process.memory_info().rss / 2**20:.0f} MiB resident, {size_kib:.0f} KiB, "
                f"{idle:.2%} of a core at rest, {pulling:.2%} during a pull"
            )


def speed_figures():
    cases = {"one layer": [[24]], "five layers": [[10, 1, 6, 3, 4]], "three pulls": [[5, 3], [8], [4, 4]]}
    for version, discard, mbps in (
        ("1.6", False, 50),
        ("1.7", True, 200),
        ("2", False, 100),
        ("2", True, 1000),
    ):
        for case, sizes_mb in cases.items():
            link, unpack, delay_s = measure(version, discard, mbps, sizes_mb)
            print(
                f"containerd {version}, discard {discard}, {mbps} Mbit/s, {case}: "
                f"link {link:.2f}x the shaped rate, unpack {unpack:.2f}x containerd's own timing, "
                f"published after {delay_s:.2f} s"
            )


def measure(version, discard, mbps, sizes_mb):
    with machine() as node:
        containerd = node.containerd(version, discard=discard)
        scale = min(mbps // 50, 4)  # so that a pull takes about 4 s, or 1 s on the fastest link
        images = [
            oci.image(
                *(oci.layer(f"{n}-{i}", mb * scale * MB, files=100 * mb * scale) for i, mb in enumerate(mbs))
            )
            for n, mbs in enumerate(sizes_mb)
        ]
        names = [node.push(f"app:{number}", image) for number, image in enumerate(images)]
        node.set_rate(mbps)
        with watched(node) as (api, _), ThreadPoolExecutor() as pool:
            list(pool.map(containerd.pull, names))
            pulled_at_s = time.time()
            wait_until(lambda: len(api.inventory().images) == len(names), every_s=0.02)
            held, delay_s = api.inventory(), api.writes[-1][0] - pulled_at_s
        applied = [(size, seconds) for size, seconds in containerd.applied_layers() if size >= 2 << 20]
        sizes, durations = zip(*applied, strict=True)
        own_bytes_per_s = statistics.fmean(sizes) / statistics.fmean(durations)
        return held.link_bytes_per_s * 8 / 1e6 / mbps, held.unpack_bytes_per_s / own_bytes_per_s, delay_s


def main():
    parts = {
        "format": format_figures,
        "budget": budget_figures,
        "footprint": footprint_figures,
        "speeds": speed_figures,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; default: all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
