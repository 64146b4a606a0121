"""What a pod's author wrote outweighs warm layers, and no node runs hot.

Pods are parked, so that the cold nodes stay cold and only the scheduler's choice is tested.
"""

from collections import Counter

import pytest

from tests.e2e.bed import HOSTNAME, MB, preset

pytestmark = pytest.mark.cluster

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ZONE = "topology.kubernetes.io/zone"
MARKED = {"matchLabels": {"marked": "true"}}
# The lowest weight there is.
MARKED_PODS = {
    PREFERRED: [{"weight": 1, "podAffinityTerm": {"labelSelector": MARKED, "topologyKey": HOSTNAME}}]
}


def image_held_by(bed, node):
    return bed.load(node, [bed.layer(20 * MB)])


def mark(bed, node):
    bed.create(bed.pod(bed.tiny, on=node, labels=MARKED["matchLabels"], parked=True))


def spread_of(bed, kind, count, warm):
    pods = bed.replicate(kind, count, bed.pod(image_held_by(bed, warm), cpu=None, parked=True))
    return Counter(pod["spec"]["nodeName"] for pod in pods)


def node_affinity(bed, warm, cold):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [cold]}]}
    return {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": term}]}}}


def pod_affinity(bed, warm, cold):
    mark(bed, cold)
    return {"affinity": {"podAffinity": MARKED_PODS}}


def pod_anti_affinity(bed, warm, cold):
    mark(bed, warm)
    return {"affinity": {"podAntiAffinity": MARKED_PODS}}


def topology_spread(bed, warm, cold):
    mark(bed, warm)
    rule = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": MARKED}]}


def soft_taint(bed, warm, cold):
    bed.cluster.kubectl("taint", "node", warm, "avoid:PreferNoSchedule")
    return {}


@pytest.mark.parametrize(
    "prefer", [node_affinity, pod_affinity, pod_anti_affinity, topology_spread, soft_taint]
)
def test_a_preference_outweighs_a_warm_node(bed, prefer):
    lane = bed.lanes[0]
    image = image_held_by(bed, lane.busy)
    assert bed.place(bed.pod(image, among=lane.nodes, parked=True)) == lane.busy
    try:
        preference = prefer(bed, warm=lane.busy, cold=lane.idle)
        assert bed.place(bed.pod(image, among=lane.nodes, parked=True, **preference)) == lane.idle
    finally:
        bed.cluster.kubectl("taint", "node", lane.busy, "avoid-", check=False)


def test_replicas_spread_and_one_takes_the_warm_node(bed):
    warm = bed.lanes[0].busy
    spread = spread_of(bed, "Deployment", 3, warm)
    assert sorted(spread.values()) == [1, 1, 1]
    assert warm in spread


def test_replicas_spread_evenly_within_a_zone(bed):
    """The zone's count dilutes each node's in kube-scheduler's spreading score."""
    bed.cluster.kubectl("label", "nodes", "--all", f"{ZONE}=one")
    try:
        assert spread_of(bed, "Deployment", 16, bed.lanes[0].busy) == dict.fromkeys(bed.cluster.nodes, 4)
    finally:
        bed.cluster.kubectl("label", "nodes", "--all", f"{ZONE}-")


def test_a_hundred_job_pods_without_requests_do_not_pile_onto_the_warm_node(bed):
    spread = spread_of(bed, "Job", 100, bed.lanes[0].idle)
    print(dict(spread))
    assert len(spread) == len(bed.cluster.nodes)
    # The crowd limit of 10, and a little for pods that were still being bound.
    assert max(spread.values()) - min(spread.values()) <= 12


def test_by_default_a_small_job_favours_the_warm_node(bed):
    warm = bed.lanes[0].busy
    assert spread_of(bed, "Job", 8, warm)[warm] > 2


@pytest.mark.parametrize("values", [{"extender": {"crowdLimit": 1}}], ids=["1"])
def test_the_lowest_crowd_limit_spreads_pods_evenly(bed):
    """One at a time: in a burst the extender must guess which of two equal nodes took the pod before."""
    image = image_held_by(bed, bed.lanes[0].busy)
    nodes = [bed.place(bed.pod(image, cpu=None, parked=True)) for _ in range(8)]
    assert nodes[0] == bed.lanes[0].busy
    assert Counter(nodes) == dict.fromkeys(bed.cluster.nodes, 2)


# A rule, because the trained policy starts a second copy of its own accord as the warm node fills.
@pytest.mark.parametrize("values", [{"extender": {"crowdLimit": 50, "policy": "earliest-start"}}], ids=["50"])
def test_a_high_crowd_limit_lets_a_job_stay_on_the_warm_node(bed):
    warm = bed.lanes[0].busy
    assert spread_of(bed, "Job", 20, warm) == {warm: 20}


@pytest.mark.parametrize("values", [preset("packing")], ids=["packing"])
def test_the_packing_preset_fills_busy_nodes_and_still_heeds_layers(bed):
    lane = bed.lanes[0]
    for node in lane.nodes:
        bed.start(bed.pod(bed.tiny, on=node))
    assert bed.place(bed.pod(bed.tiny, among=lane.nodes)) == lane.busy
    assert bed.place(bed.pod(image_held_by(bed, lane.idle), among=lane.nodes)) == lane.idle
