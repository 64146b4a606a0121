"""Pods bound a second by the real kube-scheduler, with 1,000 bare nodes that are all scored.

Example: python -m bench.extender.throughput
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path

import psutil

from bench.extender import fleet
from bench.extender.baseline import baseline
from tests.extender.client import extender
from tests.extender.real_api import PATHS, RealApi, machine_to_ourselves

NODES = 1000
RAISED_QPS = 5000
FULL_DISKS = 5  # these nodes are masked, so the reply has to name all the others
SKIPPED_PODS = 250  # start-up, and the default client's burst of 100, which a slower scheduler spends later


def scheduler_configuration(api, name, port, qps):
    connection = {"kubeconfig": str(api.kubeconfig(api.folder / "kubeconfig"))}
    called = {
        "urlPrefix": f"http://127.0.0.1:{port}",
        "prioritizeVerb": "prioritize",
        "weight": 10,
        "nodeCacheCapable": True,
        "ignorable": True,
    }
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": connection | ({"qps": qps, "burst": qps} if qps else {}),
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "profiles": [{"schedulerName": name}],
        "extenders": [called] if port else [],
    }


def cpu_s():
    """By program. The Python children are the extenders, and the one that is not called is idle."""
    used = Counter()
    for process in psutil.Process().children():
        name = process.name()
        used["extender" if name.startswith("python") else name] += sum(process.cpu_times()[:2])
    return used


def schedule(api, name, port, qps, count):
    """Pods bound a second, and CPU a pod. They exist first, so creating them takes no CPU from this."""
    rng = random.Random(0)
    pods = [fleet.pod(f"{name}-{index:06}", rng, schedulerName=name) for index in range(count)]
    for pod in pods:
        pod["metadata"] = {"name": pod["metadata"]["name"]}
        # One by one in name order, so the scheduler's list queues them as its watch would have.
        api.create(pod)
    configuration = api.folder / "scheduler.json"
    configuration.write_text(json.dumps(scheduler_configuration(api, name, port, qps)))
    # A pod leaves this watch when it is bound.
    query = {"watch": "true", "fieldSelector": "spec.nodeName="}
    headers = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
    bound_at_s = []
    with api.http.stream("GET", PATHS["Pod"], params=query, headers=headers) as watch:
        api.spawn("kube-scheduler", f"--config={configuration}", "--secure-port=0")
        for line in watch.iter_lines():
            if line.startswith('{"type":"DELETED"'):
                bound_at_s.append(time.monotonic())
                if len(bound_at_s) == SKIPPED_PODS:
                    cpu_before_s = cpu_s()
                if len(bound_at_s) == count:
                    break
    used_s = cpu_s() - cpu_before_s
    api.stop("kube-scheduler")
    counted = count - SKIPPED_PODS
    cpu_ms = {program: 1000 * seconds / counted for program, seconds in sorted(used_s.items())}
    return counted / (bound_at_s[-1] - bound_at_s[SKIPPED_PODS - 1]), cpu_ms


class Runs:
    """Each has a new scheduler and no pods. LDLS runs only in its own, so it alone pays for its watches."""

    def __init__(self, api, zeros_port, policy):
        self.api, self.zeros_port, self.serial = api, zeros_port, 0
        self.options = ("--kubeconfig", api.kubeconfig(api.folder / "kubeconfig"), "--policy", policy)

    def pods_per_s(self, kind, qps, count):
        self.serial += 1
        with extender(*self.options) if kind == "ldls" else nullcontext() as ldls:
            if ldls:
                ldls.wait_until_ready()
            port = ldls.http.port if ldls else self.zeros_port if kind == "zeros" else None
            rate, cpu_ms = schedule(self.api, f"run-{self.serial}", port, qps, count)
            notes = ", ".join(f"{program} {ms:.2f}" for program, ms in cpu_ms.items())
            if ldls:
                assert ldls.metric("ldls_prioritize_requests_total", outcome="scored") > 0.9 * count
                assert ldls.metric("ldls_policy_fallbacks_total") == 0
                reply = ldls.scores(fleet.pod("last", random.Random(0)), *map(fleet.node_name, range(NODES)))
                notes += f"; a reply names {len(reply)} nodes"
        self.api.http.delete(PATHS["Pod"], params={"gracePeriodSeconds": 0}).raise_for_status()
        print(f"{kind:>7}: {rate:5.1f} pods/s; ms of CPU a pod: {notes}", flush=True)
        return rate

    def compare(self, title, other, qps, count, pairs):
        """The machine's speed drifts, so each ratio is of two runs in a row, and they swap places."""
        print(title, flush=True)
        ratios = []
        for pair in range(pairs):
            rates = {kind: self.pods_per_s(kind, qps, count) for kind in (other, "ldls")[:: (-1) ** pair]}
            ratios.append(rates["ldls"] / rates[other])
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"ldls over {other}: median {statistics.median(ratios):.2f} ({each})\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", type=int, default=2500)
    parser.add_argument("--pairs", type=int, default=6, help="of runs with the QPS raised")
    parser.add_argument("--only", choices=("default", "raised", "masked"))
    parser.add_argument("--policy", default="ldls")
    args = parser.parse_args()
    with (
        machine_to_ourselves(),
        tempfile.TemporaryDirectory() as folder,
        closing(RealApi(Path(folder))) as api,
        baseline() as zeros_port,
    ):
        api.create(*map(fleet.node, range(NODES)), *map(fleet.inventory, range(NODES)))
        runs = Runs(api, zeros_port, args.policy)
        print("Warming up the API server", flush=True)
        runs.pods_per_s("none", RAISED_QPS, args.pods)
        if args.only in (None, "default"):
            runs.compare("Default client QPS", "none", None, SKIPPED_PODS + 200, pairs=1)
        if args.only in (None, "raised"):
            runs.compare(f"Client QPS {RAISED_QPS}", "zeros", RAISED_QPS, args.pods, args.pairs)
        if args.only in (None, "masked"):
            for inventory in map(fleet.inventory, range(FULL_DISKS)):
                inventory["spec"]["diskFreeBytes"] = 0
                api.replace(inventory)
            runs.compare(f"The same, with {FULL_DISKS} full disks", "zeros", RAISED_QPS, args.pods, pairs=2)


if __name__ == "__main__":
    main()
