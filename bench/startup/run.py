"""One run: a fresh cluster, one scheduler, a calibration pull on each node, then the workload."""

import dataclasses
import time
from typing import Any

import psutil
from kubernetes.utils import parse_quantity

from bench.startup.pods import Pods, connected
from bench.startup.workload import PODS_PER_NODE, Workload
from tests.cluster import Cluster, Layer, Node, images, running, wait_until
from tests.e2e import images as ldls_images
from tests.e2e import release

STOCK = "stock"
CONTAINERD = "1.7"
CALIBRATION_S = 3
# Of a node's CPU and memory. Seven pods never fit, and six leave room for LDLS's own.
POD_SHARE = 0.145


def run(workload: Workload, scheduler: str, pulls: str) -> dict[str, Any]:
    layers = {
        image.name: [Layer(layer.digest, layer.size) for layer in image.layers] for image in workload.images
    }
    calibrations = [
        Layer(f"calibration-{mbps}", mbps * 125_000 * CALIBRATION_S) for mbps in workload.link_mbps
    ]
    # Whatever is slow the first time happens before the cluster's lock is taken.
    for image_layers in (*layers.values(), calibrations):
        images.build(image_layers)
    if scheduler != STOCK:
        ldls_images.build()

    nodes = [
        Node(mbps, containerd=CONTAINERD, parallel_pulls=pulls == "parallel") for mbps in workload.link_mbps
    ]
    with running(nodes) as cluster:
        # A name's first part is the registry that it came from.
        references = {name: cluster.push_image(name.split("/", 1)[-1], layers[name]) for name in layers}
        if scheduler != STOCK:
            release.install(cluster, {"extender": {"policy": scheduler}})
        with connected(cluster) as pods:
            calibrated_mbps = _calibrate(cluster, pods, calibrations)
            learned_mbps = _learned_mbps(cluster) if scheduler != STOCK else None
            measured = _play(cluster, pods, workload, references, scheduler)
        return {
            "version": 1,
            "scheduler": scheduler,
            "seed": workload.seed,
            "pulls": pulls,
            "workload": workload.fingerprint,
            "link_mbps": dict(zip(cluster.nodes, workload.link_mbps, strict=True)),
            "calibration_mbps": calibrated_mbps,
            "agent_link_mbps": learned_mbps,
            "extender_metrics": release.metrics(cluster) if scheduler != STOCK else None,
            **measured,
        }


def _calibrate(cluster: Cluster, pods: Pods, layers: list[Layer]) -> dict[str, float]:
    """Pull one unrelated image on each node, and return each pull's speed with its unpacking included."""
    names = [f"calibration-{node}" for node in cluster.nodes]
    for name, node, layer in zip(names, cluster.nodes, layers, strict=True):
        pods.create(name, cluster.push_image(f"{name}:1", [layer]), 0, nodeName=node)
    pods.wait_until_none_is("Pending", "Running")
    return {
        timing.node: round(layer.size_bytes / 125_000 / timing.pull_s, 1)
        for timing, layer in zip(pods.timings(names), layers, strict=True)
    }


def _learned_mbps(cluster: Cluster) -> dict[str, float]:
    def published() -> dict[str, float] | None:
        specs = {item["metadata"]["name"]: item["spec"] for item in cluster.get("nodeinventories")["items"]}
        rates = {node: specs[node].get("linkBytesPerSecond") for node in cluster.nodes}
        return (
            {node: round(rate / 125_000, 1) for node, rate in rates.items()} if all(rates.values()) else None
        )

    return wait_until(published, what="every agent to publish its link's rate", every_s=1)


def _pod_requests(cluster: Cluster) -> dict[str, str]:
    """Requests with which exactly six pods fit on each node, beside whatever already runs there."""
    allocatable = cluster.get("node", cluster.nodes[0])["status"]["allocatable"]
    resident = cluster.get("pods", "--all-namespaces", "--field-selector=status.phase=Running")["items"]
    requests = {}
    for resource in ("cpu", "memory"):
        total = float(parse_quantity(allocatable[resource]))
        for node in cluster.nodes:
            taken = sum(
                float(parse_quantity(container["resources"].get("requests", {}).get(resource, 0)))
                for pod in resident
                if pod["spec"]["nodeName"] == node
                for container in pod["spec"]["containers"]
            )
            if taken > total * (1 - PODS_PER_NODE * POD_SHARE):
                raise RuntimeError(f"other pods leave {node} too little {resource} for {PODS_PER_NODE} tasks")
        share = total * POD_SHARE
        requests[resource] = f"{round(share * 1000)}m" if resource == "cpu" else str(round(share))
    return requests


def _play(
    cluster: Cluster, pods: Pods, workload: Workload, references: dict[str, str], scheduler: str
) -> dict[str, Any]:
    requests = _pod_requests(cluster)
    scheduler_name = "default-scheduler" if scheduler == STOCK else "ldls"
    names = [f"task-{index:03}" for index in range(len(workload.arrivals))]
    bytes_before = cluster.downloaded_bytes()
    psutil.cpu_percent()
    began = time.monotonic()
    for name, arrival in zip(names, workload.arrivals, strict=True):
        time.sleep(max(0, began + arrival.time_s - time.monotonic()))
        pods.create(
            name, references[arrival.image], arrival.duration_s, requests, schedulerName=scheduler_name
        )
    pods.wait_until_none_is("Pending")
    return {
        "machine_cpu_percent": psutil.cpu_percent(),
        "downloaded_bytes": {
            node: size - bytes_before[node] for node, size in cluster.downloaded_bytes().items()
        },
        "pods": [
            arrival._asdict() | dataclasses.asdict(timing)
            for arrival, timing in zip(workload.arrivals, pods.timings(names), strict=True)
        ],
    }
