"""Speeds, load, disk and run times, and nodes that come and go."""

import time
from collections import deque
from decimal import Decimal
from math import ceil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.kube.pods import pod_from_dict
from extender.kube.values import MAX_AMOUNT, amounts
from ldls.cluster.nodes import DEFAULT_SPEEDS
from ldls.cluster.state import MAX_STRANGERS, STRANGER_S
from ldls.errors import InputError
from tests.extender.objects import container, inventory, node, pod, running, succeeded
from tests.extender.world import APP, APP_1, APP_2, HUGE, HUGE_APP, NEW_APP, World

MIB = 2**20


def test_a_label_outranks_the_measured_speed_and_unknown_speeds_take_the_median():
    world = World(node("unknown"))
    assert world.feature(pod("p", APP), "link_bytes_per_s") == {"unknown": DEFAULT_SPEEDS.link_bytes_per_s}
    world.put(node("slow"), node("fast"), node("labelled", labels={"ldls.io/link-mbps": "16"}))
    world.put(
        *(inventory(n, link_bytes_per_s=r) for n, r in {"slow": 1e6, "fast": 9e6, "labelled": 5e7}.items())
    )
    expected = {"unknown": 2e6, "slow": 1e6, "fast": 9e6, "labelled": 2e6}
    assert world.feature(pod("p", APP), "link_bytes_per_s") == expected
    assert world.feature(pod("p", APP), "peer_bytes_per_s") == expected


@pytest.mark.parametrize("text", ["fast", "100Mbit", "0", "-5", "nan", "inf", "1e99"])
def test_an_unusable_label_is_ignored_with_a_warning(text, caplog):
    world = World(node("n", labels={"ldls.io/link-mbps": text}), inventory("n", link_bytes_per_s=1e6))
    assert world.feature(pod("p", APP), "link_bytes_per_s") == {"n": 1e6}
    assert f"ldls.io/link-mbps={text!r}" in caplog.text


def test_only_layers_that_another_node_holds_come_at_the_peer_rate():
    world = World(node("n"), inventory("n", link_bytes_per_s=1e6, peer_bytes_per_s=1e8))
    world.put(node("peer"), inventory("peer", APP_1), inventory("gone", APP_2))
    assert world.reasons(pod("p", NEW_APP))["n"].download_s == 100 / 100 + 20 / 1


@pytest.mark.parametrize(
    ("version", "measured", "label", "parallel"),
    [
        ("v1.34.3", None, None, False),
        ("v1.30.5-gke.1014001", None, None, False),
        ("v1.27.9+k3s1", None, None, True),
        ("v1.31.4+rke2r1", None, None, True),
        ("v1.29.11-eks-56e63d8", None, None, True),
        ("v1.34.3", True, None, True),
        ("v1.27.9+k3s1", True, "false", False),
        ("v1.34.3", None, "True", True),
    ],
)
def test_pulls_are_parallel_by_label_then_inventory_then_distribution(version, measured, label, parallel):
    labels = {"ldls.io/parallel-pulls": label} if label else None
    world = World(node("n", version=version, labels=labels), inventory("n", parallel_pulls=measured))
    assert world.feature(pod("p", APP), "parallel") == {"n": parallel}


@pytest.mark.parametrize(
    ("requests", "slots", "free_slots"),
    [
        (None, 40, 30),  # 100m each
        ({"cpu": "1"}, 4, 3),
        ({"memory": "3Gi"}, 2, 2),
        ({"cpu": "0", "memory": "0"}, 110, 109),
        ({"nvidia.com/gpu": "1"}, 2, 1),
        ({"cpu": "64"}, 1, 1),  # kube-scheduler offered the node, so it fits
    ],
)
def test_slots_follow_the_dominant_resource(requests, slots, free_slots):
    resident = pod("r", HUGE_APP, on="n", requests={"cpu": "1", "nvidia.com/gpu": "1"}, schedulerName="other")
    world, asked = (
        World(node("n", **{"nvidia.com/gpu": "2"}), running(resident)),
        pod("p", APP, requests=requests),
    )
    assert (world.feature(asked, "slots"), world.feature(asked, "free_slots")) == (
        {"n": slots},
        {"n": free_slots},
    )


def test_requests_add_up_as_kube_scheduler_adds_them():
    inits = [
        container("before", APP, cpu="900m", memory="1Mi"),
        container("sidecar", APP, cpu="200m", memory="10Mi") | {"restartPolicy": "Always"},
        container("after", APP, cpu="800m", memory="1Mi"),
    ]
    asked = pod("p", APP, APP, requests={"memory": "50Mi"}, initContainers=inits, overhead={"cpu": "5m"})
    assert dict(pod_from_dict(asked).requests) == {"cpu": 1005, "memory": 110 * MIB}
    asked["spec"]["resources"] = {"requests": {"cpu": "2"}}
    assert dict(pod_from_dict(asked).requests) == {"cpu": 2005, "memory": 110 * MIB}


SUFFIXES = {
    "": 1,
    "m": Decimal("0.001"),
    "k": 1000,
    "M": 10**6,
    "Ki": 1024,
    "Gi": 2**30,
    "e3": 1000,
    "Ei": 2**60,
}


@settings(derandomize=True, deadline=None)
@given(st.decimals(0, 10**6, places=3), st.sampled_from(sorted(SUFFIXES)))
def test_quantities_are_rounded_up_to_millicores_and_units(number, suffix):
    exact = number * SUFFIXES[suffix]
    expected = {"cpu": min(ceil(exact * 1000), MAX_AMOUNT), "memory": min(ceil(exact), MAX_AMOUNT)}
    assert amounts(dict.fromkeys(expected, f"{number}{suffix}")) == expected


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.eE+-_ mKMGiNaInfs", max_size=12) | st.text() | st.floats())
def test_any_text_is_a_usable_amount_or_a_clear_error(text):
    try:
        amount = amounts({"cpu": text})["cpu"]
    except InputError:
        return
    assert 0 <= amount <= MAX_AMOUNT
    assert amount.is_integer()


def test_a_node_without_room_for_the_unpacked_layers_is_masked():
    disk = {"disk_bytes": 10**11, "link_bytes_per_s": 1e9}
    world = World(node("tight"), node("roomy"), inventory("source", HUGE))
    world.put(inventory("tight", disk_free_bytes=2 * 10**9, **disk), inventory("roomy", link_bytes_per_s=1e6))
    reasons = world.reasons(pod("p", HUGE_APP))
    assert (reasons["tight"].masked, reasons["tight"].score) == ("no disk room", 0)
    assert reasons["roomy"].score > 0


def test_run_time_is_learned_from_the_owner_then_the_images_and_a_service_has_none():
    world = World(node("slow"), node("fast"), inventory("slow", cpu_ghz=1.0), inventory("fast", cpu_ghz=4.0))

    def job(name, owner, **fields):
        metadata = {"ownerReferences": [{"uid": owner, "controller": True}]} | fields.pop("metadata", {})
        return pod(name, APP, metadata=metadata, **{"restartPolicy": "Never"} | fields)

    def compute_s(asked):
        return {name: reasons.compute_s for name, reasons in world.reasons(asked).items()}

    for done, seconds in ((job("1", "short", on="fast"), 10), (job("2", "long", on="fast"), 50)):
        world.put(done, succeeded(done, seconds), succeeded(done, seconds))
    assert compute_s(job("p", "short")) == {"fast": 10, "slow": 40}
    assert compute_s(job("p", "new"))["fast"] == (10 + 50) / 2
    assert compute_s(job("p", "short", restartPolicy="Always")) == {"fast": 0, "slow": 0}
    labelled = job("p", "short", metadata={"annotations": {"ldls.io/run-seconds": "8"}})
    assert compute_s(labelled) == {"fast": 5, "slow": 20}


def test_an_inventory_that_stops_being_written_gives_way_to_the_status():
    world = World(node("n", images={HUGE_APP: 1000}), inventory("n", APP_1, link_bytes_per_s=1e6))
    deque(world.cluster.retire_stale_inventories(world.now_s + 49))
    assert world.megabytes(pod("p", APP)) == {"n": 0}
    deque(world.cluster.retire_stale_inventories(world.now_s + 51))
    reasons = world.reasons(pod("p", APP))["n"]
    assert (reasons.inventory, reasons.download_bytes, reasons.link_bytes_per_s) == ("stale", 110e6, 1e6)
    assert world.megabytes(pod("p", HUGE_APP)) == {"n": 0}
    world.put(inventory("n", APP_1))
    assert world.megabytes(pod("p", APP)) == {"n": 0}


def test_a_snapshots_inventories_are_aged_against_each_other():
    last_year = time.time() - 3e7
    objects = [
        inventory("a", APP_1, written_at_s=last_year),
        inventory("b", APP_1, written_at_s=last_year - 600),
    ]
    assert World(node("a"), node("b"), *objects).megabytes(pod("p", APP)) == {"a": 0, "b": 110}


@pytest.mark.parametrize("damage", [{"packed": "text"}, {"formatVersion": 99}, {"linkBytesPerSecond": -1}])
def test_a_corrupt_inventory_affects_only_its_node(damage):
    world = World(node("good"), node("bad"), inventory("good", APP_1), inventory("bad", APP_1))
    corrupt = inventory("bad", APP_1)
    world.put(corrupt | {"spec": corrupt["spec"] | damage})
    assert world.megabytes(pod("p", APP)) == {"good": 0, "bad": 110}
    assert world.reasons(pod("p", APP))["bad"].inventory == "corrupt"


def test_a_node_that_takes_a_deleted_nodes_column_inherits_nothing():
    world = World(node("old"), node("other"), inventory("old", APP_1, link_bytes_per_s=1e3))
    world.put(inventory("other", APP_1, HUGE), pod("p", HUGE_APP, on="old"))
    world.cluster.remove_node("old", world.now_s)
    assert world.decide(pod("q", APP)).estimate.copies.max() == 1
    world.cluster.remove_inventory("old", world.now_s)
    world.cluster.remove_pod("uid-p", world.now_s)
    world.put(node("new"))
    reasons = world.reasons(pod("q", APP))["new"]
    assert world.cluster.nodes.names == ["new", "other"]
    assert (reasons.download_bytes, reasons.queue_s, reasons.link_bytes_per_s) == (110e6, 0, 12.5e6)


def test_a_node_that_no_watch_has_shown_is_cold_and_soon_forgotten():
    world = World(node("warm"), inventory("warm", APP_1))
    assert world.megabytes(pod("p", APP), "warm", "new") == {"warm": 0, "new": 110}
    world.decide(pod("p", APP), *map(str, range(2 * MAX_STRANGERS)))
    assert world.cluster.nodes.width == 1 + MAX_STRANGERS
    world.wait(STRANGER_S + 1)
    assert list(world.cluster.nodes.columns) == ["warm"]


def broken_policy(view, estimate, history):
    raise RuntimeError("inference failed")


@pytest.mark.parametrize("policy", [broken_policy, lambda view, estimate, history: estimate.start_s * np.nan])
def test_a_failed_inference_falls_back_on_earliest_finish(policy):
    decision = World(node("cold"), node("warm"), inventory("warm", APP_1), policy=policy).decide(
        pod("p", APP)
    )
    assert (decision.fell_back, decision.scores.tolist()) == (True, [[0, 10]])


def test_a_repeated_offer_follows_nodes_that_come_and_go():
    world = World(node("a"), node("b"), node("c"))
    asked = pod("p", APP)
    assert world.feature(asked, "feasible", "a", "b") == {"a": True, "b": True, "c": False}
    assert world.feature(asked, "feasible", "c", "a") == {"a": True, "b": False, "c": True}
    world.put(node("d"))
    assert world.feature(asked, "feasible", "b", "a") == {"a": True, "b": True, "c": False, "d": False}
    world.cluster.remove_node("b", world.now_s)
    world.cluster.remove_node("c", world.now_s)
    world.put(node("b"), node("c"))  # in each other's columns
    assert world.feature(asked, "feasible", "a", "b") == {"a": True, "b": True, "c": False, "d": False}


def test_an_unpack_rate_near_the_median_is_taken_as_it_unless_it_is_labelled():
    measured = {"usual": 40e6, "lucky": 48e6, "unlucky": 33e6, "slow": 20e6}
    labelled = node("labelled", labels={"ldls.io/unpack-mb-per-s": "45"})
    inventories = [inventory(name, unpack_bytes_per_s=rate) for name, rate in measured.items()]
    world = World(*map(node, measured), labelled, *inventories)
    expected = dict.fromkeys(measured, 40e6) | {"slow": 20e6, "labelled": 45e6}
    assert world.feature(pod("p", APP), "unpack_bytes_per_s") == expected
