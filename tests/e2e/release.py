"""Installs the real chart, with images built from this checkout, and looks inside the release."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from tests.cluster import wait_until
from tests.e2e import images

NAME = NAMESPACE = "ldls"
CHART = images.ROOT / "charts" / "ldls"
HOST_LABEL = "test.ldls.io/runs-scheduler"
SCHEDULER = "app.kubernetes.io/component=scheduler"
AGENT = "app.kubernetes.io/component=agent"


def install(cluster, values=None, *helm_flags):
    """Returns once every node has an inventory and pods can be scheduled."""
    load_images(cluster)
    upgrade(cluster, values, *helm_flags)


def load_images(cluster):
    """Import rather than pull, so that no test's byte count or measured link rate includes LDLS itself."""
    built, hosts = images.build(), cluster.nodes[:2]
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(cluster.load_archive, built.archive("agent"))
        scheduler = pool.submit(cluster.load_scheduler_image, hosts)
        agent.result(), scheduler.result()
    cluster.load_archive(built.archive("extender"), hosts)
    cluster.kubectl("label", "nodes", *hosts, "--overwrite", f"{HOST_LABEL}=true")


def upgrade(cluster, values=None, *helm_flags):
    """Install or upgrade to exactly these values, and wait until the release serves."""
    helm_upgrade(cluster, values, *helm_flags)
    wait_until_serving(cluster)


def helm_upgrade(cluster, values=None, *helm_flags, helm="helm"):
    common = {
        "image": {"tag": images.build().tag},
        "nodeSelector": {HOST_LABEL: "true"},
        "registries": {"plainHttp": [cluster.registry]},
        # kube-proxy rewrites the caller's address, to one that differs between the two kinds of cluster.
        "builtIn": {"sourceCIDRs": ["0.0.0.0/0"]},
        # kind's control-plane node is not one of the test's nodes, and has no images loaded.
        "agent": {"tolerations": []},
    }
    with tempfile.NamedTemporaryFile("w") as first, tempfile.NamedTemporaryFile("w") as second:
        for file, content in ((first, common), (second, values or {})):
            json.dump(content, file)
            file.flush()
        flags = ["--install", "--create-namespace", "-f", first.name, "-f", second.name, *helm_flags]
        return cluster.run(helm, "upgrade", NAME, CHART, "-n", NAMESPACE, *flags)


def wait_until_serving(cluster):
    for workload in cluster.kubectl("get", "deployments,daemonsets", "-n", NAMESPACE, "-o", "name").split():
        cluster.kubectl("rollout", "status", "-n", NAMESPACE, workload, "--timeout=120s")
    agents = {pod["spec"]["nodeName"] for pod in pods(cluster, AGENT)}

    def inventories_are_seen():
        return metrics(cluster).get('ldls_nodes{inventory="fresh"}', 0) >= len(agents)

    if len(pods(cluster)[0]["spec"]["containers"]) > 1:
        wait_until(lambda: leader(cluster), what="a leading scheduler")
    wait_until(inventories_are_seen)


def pods(cluster, selector=SCHEDULER):
    listed = cluster.get("pods", "-n", NAMESPACE, "-l", selector)["items"]
    return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]


def leader(cluster):
    """The pod whose kube-scheduler holds the lease, if it still exists."""
    leases = cluster.get("leases", "-n", NAMESPACE)["items"]
    holders = {lease["spec"].get("holderIdentity", "").partition("_")[0] for lease in leases}
    return next((pod for pod in pods(cluster) if pod["metadata"]["name"] in holders), None)


def metrics(cluster, pod=None):
    """One extender's samples, the leader's by default, as {'name{label="value"}': number}."""
    name = (pod or leader(cluster) or pods(cluster)[0])["metadata"]["name"]
    samples = {}
    for family in text_string_to_metric_families(cluster.fetch(NAMESPACE, f"pods/{name}:8888", "/metrics")):
        for sample in family.samples:
            labels = ",".join(f'{key}="{value}"' for key, value in sorted(sample.labels.items()))
            samples[f"{sample.name}{{{labels}}}" if labels else sample.name] = sample.value
    return samples


def logs(cluster):
    """What to read after a failure."""
    reports = [
        ["get", "pods", "-A", "-o", "wide"],
        ["get", "nodeinventories"],
        ["get", "events", "-n", NAMESPACE, "--field-selector", "type=Warning"],
        ["logs", "-n", NAMESPACE, "-l", SCHEDULER, "--all-containers", "--prefix", "--tail=25"],
        ["logs", "-n", NAMESPACE, "-l", AGENT, "--prefix", "--tail=15"],
    ]
    return "\n".join(cluster.kubectl(*report, check=False) for report in reports)
