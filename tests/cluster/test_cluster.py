"""The test cluster does what the other tests and the benchmarks rely on."""

import time

import pytest

from tests.cluster import Layer, Node, images, running, wait_until, why_unavailable

pytestmark = pytest.mark.cluster

NODES = [
    Node(containerd="1.6", max_pods=20, allocatable_cpu_m=500),
    Node(containerd="1.7", discard_unpacked_layers=True, parallel_pulls=True),
    Node(containerd="2", discard_unpacked_layers=True),
]


@pytest.fixture(scope="module")
def cluster():
    if reason := why_unavailable():
        pytest.skip(reason)
    with running(NODES) as cluster:
        yield cluster


def start(cluster, name, image, command=None, **spec):
    container = {"name": "main", "image": image, "command": command, "imagePullPolicy": "IfNotPresent"}
    spec |= {"containers": [container], "restartPolicy": "Never"}
    metadata = {"name": name, "labels": {"pod": name}}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def wait_for(cluster, name, phase="Running"):
    wait_until(lambda: cluster.get("pod", name)["status"]["phase"] == phase, what=f"{name} to be {phase}")


def shell_pod(cluster, name):
    start(cluster, name, cluster.push_image("shell:1", []), nodeName=cluster.nodes[1])
    wait_for(cluster, name)
    return lambda *argv, **options: cluster.kubectl("exec", name, "--", *argv, **options)


def test_each_node_has_its_own_limits(cluster):
    limited, plain = (cluster.get("node", node)["status"]["allocatable"] for node in cluster.nodes[:2])
    assert (limited["pods"], limited["cpu"], plain["pods"]) == ("20", "500m", "110")


def test_downloads_are_counted_by_node_and_only_discarding_nodes_drop_blobs(cluster):
    layer = Layer("counted", 2_000_000)
    image = cluster.push_image("counted:1", [layer])
    for index, node in enumerate(cluster.nodes):
        start(cluster, f"counted-{index}", image, nodeName=node)
    for index in range(len(NODES)):
        wait_for(cluster, f"counted-{index}")

    downloads = [blob for blob in cluster.downloads() if blob.digest == layer.digest]
    assert sorted(blob.node for blob in downloads) == cluster.nodes
    assert [blob.size_bytes for blob in downloads] == pytest.approx([layer.size_bytes] * 3, rel=0.001)

    def kept():
        listings = [cluster.on_node(node, "ctr", "-n", "k8s.io", "content", "ls") for node in cluster.nodes]
        return [layer.digest in listing for listing in listings]

    wait_until(lambda: kept() == [True, False, False], what="blobs to be discarded")


def test_a_pull_is_no_faster_than_the_link(cluster):
    cluster.set_rate(cluster.nodes[0], 8)
    image = cluster.push_image("slow:1", [Layer("slow", 4_300_000)])
    began = time.monotonic()
    start(cluster, "slow", image, nodeName=cluster.nodes[0])
    wait_for(cluster, "slow")
    assert time.monotonic() - began > 4
    cluster.set_rate(cluster.nodes[0], 100)


def test_pods_reach_a_registry_that_can_be_late_or_down(cluster):
    in_pod = shell_pod(cluster, "registry-client")
    ask = ["wget", "-qO-", f"http://{cluster.registry}/v2/"]
    cluster.set_registry(down=True)
    assert in_pod(*ask, check=False) == ""

    cluster.set_registry(delay_s=1)
    began = time.monotonic()
    assert in_pod(*ask) == "{}"
    assert time.monotonic() - began > 1

    cluster.set_registry()
    assert in_pod(*ask) == "{}"


def test_pods_reach_the_api_server_by_name(cluster):
    in_pod = shell_pod(cluster, "api-client")
    # Plain HTTP is enough to draw an answer, and busybox may have no TLS.
    answer = in_pod("sh", "-c", "wget -qO- http://kubernetes.default.svc.cluster.local:443/ 2>&1 || true")
    assert "400 Bad Request" in answer


def test_the_built_in_scheduler_calls_an_extender_behind_a_service(cluster):
    server = ["sh", "-c", "echo up >/index.html; exec httpd -f -vv -p 8000 -h /"]
    start(cluster, "extender", cluster.push_image("shell:1", []), server, nodeName=cluster.nodes[2])
    wait_for(cluster, "extender")
    cluster.kubectl("expose", "pod", "extender", "--port", "8000")
    wait_until(lambda: cluster.fetch("default", "services/extender:8000", "/") == "up\n", what="the Service")
    address = cluster.get("service", "extender")["spec"]["clusterIP"]

    extender = {"urlPrefix": f"http://{address}:8000", "prioritizeVerb": "prioritize", "weight": 1}
    kind = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    cluster.restart_scheduler(kind | {"extenders": [extender]})
    start(cluster, "scheduled", cluster.push_image("shell:1", []))
    wait_until(lambda: "/prioritize" in cluster.kubectl("logs", "extender"), what="a call")
    cluster.restart_scheduler()


def test_loaded_and_pushed_archives_run(cluster, tmp_path):
    archive = tmp_path / "image.tar"
    layer = Layer("archived", 1000)
    images.write_archive(images.build([layer]), "localhost/loaded:1", archive)
    cluster.load_archive(archive, cluster.nodes[:1])
    start(cluster, "loaded", "localhost/loaded:1", nodeName=cluster.nodes[0])
    start(cluster, "pushed", cluster.push_archive(archive, "pushed:1"), nodeName=cluster.nodes[1])
    wait_for(cluster, "loaded")
    wait_for(cluster, "pushed")
    assert [blob.node for blob in cluster.downloads() if blob.digest == layer.digest] == [cluster.nodes[1]]


def test_the_scheduler_image_has_the_clusters_version(cluster):
    image = cluster.load_scheduler_image(cluster.nodes[2:])
    start(cluster, "version", image, ["kube-scheduler", "--version"], nodeName=cluster.nodes[2])
    wait_for(cluster, "version", "Succeeded")
    assert image.partition(":")[2] in cluster.kubectl("logs", "version")


def test_pods_start_after_restarts(cluster):
    node = cluster.nodes[0]
    cluster.restart_apiserver()
    cluster.restart_containerd(node)
    cluster.restart_kubelet(node)
    start(
        cluster, "afterwards", cluster.push_image("afterwards:1", [Layer("afterwards", 1000)]), nodeName=node
    )
    wait_for(cluster, "afterwards")
