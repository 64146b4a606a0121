"""The extender's memory and time to readiness, and its memory as pods come and go.

Example: python -m bench.extender.memory --only churn
"""

import argparse
import random
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from bench.extender import fleet
from tests.cluster import wait_until
from tests.extender import objects
from tests.extender.client import extender
from tests.extender.fake_api import FakeApi
from tests.extender.real_api import machine_to_ourselves

CHURN_PODS = 100_000
CHURN_BATCH = 1000
SCORED_SHARE = 4  # one pod in this many is also scored over HTTP


def memory_mib(pid, field):
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if field in line)
    return int(line.split()[1]) / 1024


@contextmanager
def loaded(nodes, pods, policy, own_images=0):
    with tempfile.TemporaryDirectory() as folder, closing(FakeApi()) as api:
        fleet.populate(api, nodes, pods, own_images)
        started_s = time.monotonic()
        with extender(
            "--kubeconfig", api.kubeconfig(Path(folder) / "kubeconfig"), "--policy", policy
        ) as ldls:
            ldls.wait_until_ready()
            yield api, ldls, time.monotonic() - started_s


def size(nodes, pods, policy, own_images=0):
    """`own_images` of each node's are held by no other."""
    with loaded(nodes, pods, policy, own_images) as (_, ldls, ready_s):
        rng, names = random.Random(0), [fleet.node_name(index) for index in range(nodes)]
        for index in range(200):
            assert ldls.scores(fleet.pod(f"asked-{index}", rng), *names)
        assert (ldls.metric("ldls_nodes", inventory="fresh"), ldls.metric("ldls_pods")) == (nodes, pods)
        peak_mib = memory_mib(ldls.pid, "VmHWM")
        cluster = f"{nodes} nodes, {pods} pods, {fleet.CATALOG_IMAGES + nodes * own_images} images"
        print(f"{cluster}: ready in {ready_s:.1f} s, peak {peak_mib:.0f} MiB", flush=True)


def churn(policy, nodes=100):
    """Every pod has an owner of its own and one in ten a new tag, so that unbounded caches would show."""
    rng, names = random.Random(0), [fleet.node_name(index) for index in range(nodes)]
    with loaded(nodes, 0, policy) as (api, ldls, _):
        for first in range(0, CHURN_PODS, CHURN_BATCH):
            pods = [fleet.pod(f"churn-{first + i}", rng, on=rng.randrange(nodes)) for i in range(CHURN_BATCH)]
            for index, pod in enumerate(pods):
                pod["metadata"]["ownerReferences"] = [{"uid": f"job-{first + index}", "controller": True}]
                if index % 10 == 0:
                    pod["spec"]["containers"][0]["image"] += f"-{first + index}"
                if index % SCORED_SHARE == 0:
                    ldls.scores(pod, *names)
            api.create(*pods)
            wait_until(lambda: ldls.metric("ldls_pods") == CHURN_BATCH, what="the pods to be seen")
            for pod in pods:
                api.replace(objects.succeeded(pod, seconds=5))
                api.delete(pod)
            api.replace(fleet.inventory(first // CHURN_BATCH % nodes, revision=first // CHURN_BATCH))
            wait_until(lambda: ldls.metric("ldls_pods") == 0, what="the pods to go")
            if (done := first + CHURN_BATCH) % 10_000 == 0:
                print(f"after {done} pods: {memory_mib(ldls.pid, 'VmRSS'):.0f} MiB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=("size", "churn"))
    parser.add_argument("--policy", default="ldls")
    args = parser.parse_args()
    with machine_to_ourselves():
        if args.only != "churn":
            size(100, 1000, args.policy)
            size(5000, 50_000, args.policy)
            size(5000, 50_000, args.policy, own_images=10)
        if args.only != "size":
            churn(args.policy)


if __name__ == "__main__":
    main()
