"""The agent's requests, against a real API server with the chart's CRD and against the stand-in."""

import json
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from agent.publishing.api import Api, ApiError, load_configuration
from ldls.formats import inventory
from ldls.formats.inventory import Inventory
from tests.agent.api_server import ApiServer
from tests.agent.fleet import made_up_inventory
from tests.agent.process import LDLS
from tests.cluster import Layer, Node, running, wait_until, why_unavailable

CHART = Path(__file__).parents[2] / "charts/ldls"
KUBELETS = [
    Node(rate_mbps=50, containerd="1.6"),
    Node(rate_mbps=100, containerd="1.7", discard_unpacked_layers=True),
    Node(rate_mbps=50, containerd="2"),
]


class RealServer:
    """The interface of the stand-in."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.kubeconfig = cluster.kubeconfig

    def add_node(self, name):
        self.cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})

    def delete_node(self, name):
        self.cluster.kubectl("delete", "node", name)
        wait_until(lambda: not self.get("nodeinventories", name), what="the inventory to go with its node")

    def get(self, plural, name):
        return json.loads(self.cluster.kubectl("get", plural, name, "--ignore-not-found", "-ojson") or "null")

    def put(self, resource):
        self.cluster.kubectl(
            "apply", "--server-side", "--force-conflicts", "-f", "-", input=json.dumps(resource)
        )


@pytest.fixture(scope="module")
def cluster():
    if reason := why_unavailable():
        pytest.skip(reason)
    with running(KUBELETS) as started:
        started.apply(yaml.safe_load(started.helm("template", CHART, "--show-only", "templates/crd.yaml")))
        wait_until(lambda: started.get("nodeinventories"), what="the CRD")
        yield started


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.cluster)])
def server(request, tmp_path):
    if request.param == "stand-in":
        with ApiServer(tmp_path) as stand_in:
            yield stand_in
    else:
        cluster = request.getfixturevalue("cluster")
        with cluster.network():
            yield RealServer(cluster)


def api_of_new_node(server, name):
    server.add_node(name)
    return Api(load_configuration(server.kubeconfig), name)


def test_each_write_replaces_the_last_in_full(server):
    api = api_of_new_node(server, "replaced")
    assert api.own_inventory() is None
    full = replace(made_up_inventory(20), peer_bytes_per_s=5.0, parallel_pulls=True, omitted_images=1)
    for held in (replace(full, agent_version="1", written_at_s=1.5, heartbeat_s=20.5), Inventory()):
        api.write(held)
        assert api.own_inventory() == held


def test_five_thousand_images_still_publish(server):
    api = api_of_new_node(server, "crowded")
    api.write(held := made_up_inventory(5000))
    assert api.own_inventory().snapshots == held.snapshots


def test_the_fleet_is_counted(server):
    api = api_of_new_node(server, "counting")
    before = api.fleet_size()
    server.add_node("counted-1")
    server.add_node("counted-2")
    assert api.fleet_size() == before + 2


def test_a_corrupt_inventory_is_skipped_by_peers_and_overwritten_by_its_agent(server, monkeypatch):
    monkeypatch.setattr("agent.publishing.api.PAGE_ITEMS", 1)
    apis = {name: api_of_new_node(server, name) for name in ("asking", "corrupt", "sound")}
    for name, api in apis.items():
        api.write(Inventory(runtime=name))
    resource = inventory.to_resource("corrupt", Inventory(runtime="corrupt"))
    resource["spec"]["packed"]["layers"] = "AAAA"
    server.put(resource)
    assert {other.runtime for other in apis["asking"].other_inventories()} & set(apis) == {"sound"}
    assert apis["corrupt"].own_inventory() is None
    apis["corrupt"].write(Inventory())
    assert apis["corrupt"].own_inventory() == Inventory()


def test_a_node_that_is_deleted_and_added_again_owns_a_new_inventory(server):
    api = api_of_new_node(server, "returning")
    api.write(Inventory())
    server.delete_node("returning")
    with pytest.raises(ApiError, match="404"):
        api.write(Inventory())
    server.add_node("returning")
    api.write(Inventory())
    (owner,) = server.get("nodeinventories", "returning")["metadata"]["ownerReferences"]
    assert owner["uid"] == server.get("nodes", "returning")["metadata"]["uid"]


@pytest.mark.cluster
def test_agents_beside_real_kubelets_learn_from_a_pod_after_an_api_server_restart(cluster):
    if cluster.backend == "kind":
        pytest.skip(
            "kind's nodes cannot run this checkout's Python; the end-to-end tests run the agent's image"
        )

    def held_by(node):
        return inventory.decode(json.dumps(cluster.get("nodeinventories", node)["spec"]).encode())

    image = cluster.push_image("calibration:1", [Layer("calibration", 20_000_000)])
    with ExitStack() as stack:
        for node in cluster.nodes:
            agent = [LDLS, "agent", "--node-name", node, "--kubeconfig", cluster.kubeconfig]
            # The agent lives inside the node's own process namespace, so the shell there has to stop it.
            until_input_ends = ["sh", "-c", '"$@" & read -r _; kill $!; wait', "sh", *agent]
            argv = [str(word) for word in (*cluster.command_prefix(node), *until_input_ends)]
            stack.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE, env=cluster.environment()))
        wait_until(lambda: all(map(held_by, cluster.nodes)), what="the first inventories")
        cluster.restart_apiserver()
        for node in cluster.nodes:
            spec = {"nodeName": node, "containers": [{"name": "main", "image": image}]}
            cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node}, "spec": spec})
        wait_until(lambda: all(held_by(node).unpack_bytes_per_s for node in cluster.nodes), 90, "the speeds")
        for node, spec in cluster.specs.items():
            held = held_by(node)
            assert any(image in one.names for one in held.images)
            assert held.runtime.startswith(f"containerd://{spec.containerd}")
            assert 0.5 < held.link_bytes_per_s * 8e-6 / spec.rate_mbps < 1.1
