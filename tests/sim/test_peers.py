"""Each rival picks what its published formula says."""

from functools import partial

import pytest

from sim.scheduling import peers
from tests.sim.worlds import node, pod, turn_after, world

IMAGES = {
    "big": {"base": 900, "big": 100},
    "big-next": {"base": 900, "next": 100},
    "small": {"small": 40},
    "other": {"other": 1},
}
RIVALS = {
    "stock": peers.stock,
    "kube": peers.kube,
    "dep": peers.dep,
    "lrscheduler": peers.lrscheduler,
    "skippy": peers.skippy,
    "layer-plugin": partial(peers.layer_plugin, weight=1),
}


def choice(rival, *, held, wanted, busy_pods, second_mbps=80):
    """Node 0 holds one image and runs some pods; node 1 is empty."""
    pods = [pod(0, held, 1), *[pod(500, "other", 999)] * busy_pods, pod(600, wanted)]
    nodes = [node(), node(bandwidth_mbps=second_mbps)]
    return RIVALS[rival](turn_after(world(nodes, IMAGES, pods), *[0] * (1 + busy_pods))).item()


@pytest.mark.parametrize(
    ("rival", "held", "wanted", "busy_pods", "node_index"),
    [
        ("stock", "big", "big", 3, 0),  # ImageLocality 46 against 37 for load
        ("stock", "big", "big", 4, 1),
        ("stock", "small", "small", 1, 1),  # half of 40 MB is under ImageLocality's 23 MiB
        ("stock", "big", "big-next", 1, 1),
        ("kube", "small", "small", 7, 0),
        ("dep", "big", "big-next", 7, 0),
        ("layer-plugin", "big", "big-next", 7, 0),  # 90 against 87
        ("lrscheduler", "big", "big-next", 3, 0),
        ("lrscheduler", "big", "big-next", 4, 1),  # from 60% load its weight falls to a quarter
        ("skippy", "big", "big", 6, 0),
    ],
)
def test_a_rival_trades_its_locality_against_load(rival, held, wanted, busy_pods, node_index):
    assert choice(rival, held=held, wanted=wanted, busy_pods=busy_pods) == node_index


def test_skippy_sees_links_but_not_layers():
    assert choice("skippy", held="big", wanted="big-next", busy_pods=0, second_mbps=160) == 1


@pytest.mark.parametrize(
    ("disks_gb", "wanted", "node_index"),
    [
        ((1.15, 2), "big-next", 0),  # only the missing 100 MB need room
        ((1.05, 2), "big-next", 1),
        ((1.05, 0.5), "big-next", 0),
        ((0.9, 2), "big", 0),  # an overfull disk still runs what it holds
    ],
)
def test_dep_passes_over_a_node_without_disk_unless_all_lack_it(disks_gb, wanted, node_index):
    nodes = [node(disk_gb=disk_gb) for disk_gb in disks_gb]
    turn = turn_after(world(nodes, IMAGES, [pod(0, "big"), pod(600, wanted)]), 0)
    assert peers.dep(turn) == [node_index]
