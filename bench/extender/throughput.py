"""Pods bound a second by the real kube-scheduler, with 1,000 bare nodes that are all scored.

Example: python -m bench.extender.throughput
"""

import argparse
import json
import random
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path

from bench.extender import fleet
from bench.extender.baseline import baseline
from tests.extender.client import extender
from tests.extender.real_api import PATHS, RealApi, machine_to_ourselves

NODES = 1000
RAISED_QPS = 5000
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


def pods_per_s(api, name, port, qps, count):
    """The pods exist first, so that creating them takes no CPU from scheduling them."""
    rng = random.Random(0)
    pods = [fleet.pod(f"{name}-{index}", rng, schedulerName=name) for index in range(count)]
    for pod in pods:
        pod["metadata"] = {"name": pod["metadata"]["name"]}
    api.create(*pods)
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
                if len(bound_at_s) == count:
                    break
    api.stop("kube-scheduler")
    return (count - 1 - SKIPPED_PODS) / (bound_at_s[-1] - bound_at_s[SKIPPED_PODS])


def arm(api, name, kind, zeros_port, args, qps, count):
    options = ("--kubeconfig", api.kubeconfig(api.folder / "kubeconfig"), "--policy", args.policy)
    with extender(*options) if kind == "ldls" else nullcontext() as ldls:
        if ldls:
            ldls.wait_until_ready()
        port = ldls.http.port if ldls else zeros_port if kind == "zeros" else None
        rate = pods_per_s(api, name, port, qps, count)
        if ldls:
            assert ldls.metric("ldls_prioritize_requests_total", outcome="scored") > 0.9 * count
            assert ldls.metric("ldls_policy_fallbacks_total") == 0
    print(f"{kind:>5}, client QPS {qps or 'default'}: {rate:.1f} pods/s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", type=int, default=1000)
    parser.add_argument("--policy", default="ldls")
    args = parser.parse_args()
    with (
        machine_to_ourselves(),
        tempfile.TemporaryDirectory() as folder,
        closing(RealApi(Path(folder))) as api,
        baseline() as zeros_port,
    ):
        api.create(*map(fleet.node, range(NODES)), *map(fleet.inventory, range(NODES)))
        # Mirrored, so that the filling cluster favours neither.
        for index, kind in enumerate(("none", "zeros", "ldls", "ldls", "zeros")):
            arm(api, f"fast-{index}", kind, zeros_port, args, RAISED_QPS, args.pods)
        for index, kind in enumerate(("none", "ldls")):
            arm(api, f"default-{index}", kind, zeros_port, args, None, SKIPPED_PODS + 200)


if __name__ == "__main__":
    main()
