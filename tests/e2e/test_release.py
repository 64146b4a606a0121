"""The release itself: permissions, policy files, upgrade and uninstall."""

import base64
import json
import time

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from ldls.scoring import model
from ldls.scoring.features import AMOUNTS, ENCODING_VERSION, TRAITS
from tests.cluster import CommandError, programs, wait_until
from tests.e2e import release
from tests.e2e.bed import container_status, preset
from tests.e2e.recovery import expect_good_placement, stream_of_pods

pytestmark = pytest.mark.cluster

IN_RELEASE = ["-n", release.NAMESPACE]
PATCH_INVENTORY = """
import sys
from kubernetes import client, config
config.load_incluster_config()
client.CustomObjectsApi().patch_cluster_custom_object(
    "ldls.io", "v1alpha1", "nodeinventories", sys.argv[1], {"spec": {"cpuGhz": 9}}, dry_run="All"
)
"""


def names(pods):
    return {pod["metadata"]["name"] for pod in pods}


def served_model(bed):
    pod = release.leader(bed.cluster)["metadata"]["name"]
    return base64.b64decode(
        bed.cluster.kubectl("exec", *IN_RELEASE, pod, "--", "base64", "/etc/ldls/model/policy.onnx")
    )


def write_policy_that_fails_in_use(path):
    """It passes the check at start, whose traits are all 1, and gives no number for a trait below that."""
    graph = helper.make_graph(
        [
            helper.make_node("Log", [model.INPUT], ["logs"]),
            helper.make_node("Sqrt", ["logs"], ["roots"]),
            helper.make_node("MatMul", ["roots", "weights"], [model.OUTPUT]),
        ],
        "fails-in-use",
        [helper.make_tensor_value_info(model.INPUT, TensorProto.FLOAT, [1, len(TRAITS)])],
        [helper.make_tensor_value_info(model.OUTPUT, TensorProto.FLOAT, [1, len(AMOUNTS)])],
        [numpy_helper.from_array(np.ones((len(TRAITS), len(AMOUNTS)), np.float32), "weights")],
    )
    policy = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(policy, {model.ENCODING_KEY: str(ENCODING_VERSION)})
    path.write_bytes(policy.SerializeToString())


def test_kubectl_shows_what_each_node_holds(bed):
    header, *rows = bed.cluster.kubectl("get", "nodeinventories").splitlines()
    assert header.split() == [
        "NAME",
        "IMAGES",
        "LAYERS",
        "SIZE",
        "FREE",
        "LINK",
        "UNPACK",
        "RUNTIME",
        "WRITTEN",
    ]
    assert [row.split()[0] for row in rows] == bed.cluster.nodes
    assert all("containerd://" in row and "Mbit/s" in row for row in rows)


def test_an_agent_may_write_only_its_own_inventory(bed):
    own, other = release.pods(bed.cluster, release.AGENT)[:2]
    patch = ["exec", *IN_RELEASE, own["metadata"]["name"], "--", "python", "-c", PATCH_INVENTORY]
    bed.cluster.kubectl(*patch, own["spec"]["nodeName"])
    with pytest.raises(CommandError, match="only its own node"):
        bed.cluster.kubectl(*patch, other["spec"]["nodeName"])


@pytest.mark.parametrize("account", ["ldls-agent", "ldls-scheduler"])
def test_no_account_may_read_secrets(bed, account):
    user = f"--as=system:serviceaccount:{release.NAMESPACE}:{account}"
    assert bed.cluster.kubectl("auth", "can-i", "get", "nodes", "-A", user).strip() == "yes"
    for verb in ("get", "list"):
        assert bed.cluster.kubectl("auth", "can-i", verb, "secrets", "-A", user, check=False).strip() == "no"


def test_a_policy_file_arrives_intact_and_a_corrupt_one_leaves_the_old_pods_serving(bed, tmp_path):
    cluster, bed.values = bed.cluster, None
    with stream_of_pods(bed):
        release.upgrade(cluster, {}, f"--set-file=extender.model={model.SHIPPED}")
    assert served_model(bed) == model.SHIPPED.read_bytes()
    serving = names(release.pods(cluster))

    # Helm's own record of a binary value is damaged, which must not show when it is reused.
    for helm in filter(programs.find, ["helm", "helm3"]):
        cluster.run(helm, "upgrade", release.NAME, release.CHART, *IN_RELEASE, "--reuse-values")
        release.wait_until_serving(cluster)
        assert names(release.pods(cluster)) == serving

    corrupt = tmp_path / "corrupt.onnx"
    corrupt.write_bytes(model.SHIPPED.read_bytes()[:1000])

    def refusal():
        new = next((pod for pod in release.pods(cluster) if not names([pod]) & serving), None)
        if new and new["status"].get("containerStatuses"):
            return container_status(new, "extender")["lastState"].get("terminated")
        return None

    with stream_of_pods(bed):
        release.helm_upgrade(cluster, {}, f"--set-file=extender.model={corrupt}")
        refused = wait_until(refusal, every_s=1)
        expect_good_placement(bed, bed.lanes[0], time.monotonic())
    assert refused["exitCode"] == 2
    assert "policy.onnx: not a usable policy" in refused["message"]
    assert names([release.leader(cluster)]) < serving <= names(release.pods(cluster))
    mounted = [volume for volume in release.leader(cluster)["spec"]["volumes"] if volume["name"] == "model"]
    assert cluster.get("configmap", *IN_RELEASE, mounted[0]["configMap"]["name"]), (
        "old pods could not restart"
    )

    # With the old pods gone too, every extender is in a crash loop, and pods must still be placed.
    (old_set,) = release.leader(cluster)["metadata"]["ownerReferences"]
    cluster.kubectl("delete", "replicaset", *IN_RELEASE, old_set["name"])
    wait_until(lambda: not names(release.pods(cluster)) & serving, what="the old pods to go")
    leader = wait_until(lambda: release.leader(cluster), what="a new leader")
    assert not container_status(leader, "extender")["ready"]
    assert bed.start(bed.pod(bed.tiny))


def test_a_failed_inference_falls_back_on_the_rule_and_is_counted(bed, tmp_path):
    bed.values = None
    write_policy_that_fails_in_use(tmp_path / "policy.onnx")
    release.upgrade(bed.cluster, {}, f"--set-file=extender.model={tmp_path / 'policy.onnx'}")
    with stream_of_pods(bed):
        expect_good_placement(bed, bed.lanes[0], time.monotonic())
    assert release.metrics(bed.cluster)["ldls_policy_fallbacks_total"] > 0


def test_an_upgrade_that_would_leave_a_workload_with_no_scheduler_changes_nothing(bed):
    bed.values = None
    dependant = bed.pod(bed.tiny)
    bed.replicate("Deployment", 1, dependant)
    serving = names(release.pods(bed.cluster))
    with pytest.raises(CommandError, match=rf"ldls: Deployment default/{dependant['metadata']['name']}\. "):
        release.helm_upgrade(bed.cluster, {"scheduler": {"name": "renamed"}})
    assert names(release.pods(bed.cluster)) == serving
    assert bed.start(bed.pod(bed.tiny))


def test_helm_test_fails_when_the_built_in_scheduler_was_never_configured(bed):
    bed.values = None
    release.upgrade(bed.cluster, preset("built-in"))
    with pytest.raises(CommandError, match="never called the extender"):
        bed.cluster.helm("test", release.NAME, *IN_RELEASE, "--timeout=60s")
    bed.cluster.kubectl("delete", "pod", *IN_RELEASE, "ldls-test")  # a failed one is kept for its log


def test_uninstall_names_the_workloads_in_its_way_and_then_leaves_nothing(bed):
    cluster, bed.values = bed.cluster, None
    dependant, unrelated = bed.pod(bed.tiny), bed.pod(bed.tiny, schedulerName="default-scheduler")
    for pod in (dependant, unrelated):
        bed.replicate("Deployment", 1, pod)
    bed.start(bed.pod(bed.tiny))  # a bare pod needs no scheduler once it is bound
    operated = bed.pod(bed.tiny)
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "gang", "uid": "1"}
    operated["metadata"]["ownerReferences"] = [owner]
    bed.start(operated)
    revision = json.loads(cluster.helm("status", release.NAME, *IN_RELEASE, "-o", "json"))["version"]
    named = rf"ldls: Deployment default/{dependant['metadata']['name']}, Job default/gang\. "
    with pytest.raises(CommandError, match=named):
        cluster.helm("uninstall", release.NAME, *IN_RELEASE)
    assert bed.start(bed.pod(bed.tiny))
    cluster.helm("rollback", release.NAME, revision, *IN_RELEASE)
    assert "STATUS: deployed" in cluster.helm("status", release.NAME, *IN_RELEASE)

    bed.clear()
    cluster.helm("uninstall", release.NAME, *IN_RELEASE, "--wait")
    kinds = "all,configmaps,serviceaccounts,roles,clusterroles,clusterrolebindings,priorityclasses,crds"
    ours = ["-A", "-l", "app.kubernetes.io/name=ldls", "-o", "name"]
    wait_until(
        lambda: not cluster.kubectl("get", f"{kinds},validatingadmissionpolicies", *ours), what="no trace"
    )


def test_helm_3_installs_tests_and_uninstalls(shared_bed):
    if not programs.find("helm3"):
        pytest.skip("helm3 not found: run `python -m tests.cluster install`")
    cluster, shared_bed.values = shared_bed.cluster, None
    cluster.helm("uninstall", release.NAME, *IN_RELEASE, "--ignore-not-found", "--wait")
    # A missing Secret must not keep the scheduler from starting.
    release.helm_upgrade(cluster, {"registries": {"secrets": ["absent"]}}, helm="helm3")
    release.wait_until_serving(cluster)
    assert "Succeeded" in cluster.run("helm3", "test", release.NAME, *IN_RELEASE, "--timeout=60s")
    assert "uninstalled" in cluster.run("helm3", "uninstall", release.NAME, *IN_RELEASE, "--wait")
