"""Pulls in progress and placements that are not yet bound."""

from collections import Counter

import pytest

from extender.kube.pods import pod_from_dict
from ldls.cluster.ledger import PATIENCE_FACTOR, PATIENCE_S
from ldls.cluster.objects import DEFAULT_PLATFORM
from ldls.cluster.placements import PROVISIONAL_S
from ldls.cluster.reports import REPORT_LAG_S
from ldls.cluster.stock import ARRIVAL_MEMORY_S, MAX_ARRIVALS
from ldls.scoring.policy import load_policy
from tests.extender.objects import container, image, inventory, node, pod, running, succeeded, with_status
from tests.extender.world import APP, APP_1, APP_2, HUGE, HUGE_APP, NEW_APP, World

SPEEDS = {"link_bytes_per_s": 1e7, "unpack_bytes_per_s": 1e7}
APP_PULL_S = 1 + 11 + 11
HUGE_PULL_S = 1 + 100 + 100


@pytest.fixture
def world():
    """Nodes a and b are cold. The images are known from a node that takes no pods."""
    objects = [node("a"), node("b"), inventory("a", **SPEEDS), inventory("b", **SPEEDS)]
    return World(*objects, inventory("source", APP_1, APP_2, HUGE))


def queues(world):
    return world.feature(pod("probe", APP), "queue_s")


def test_a_booking_takes_as_long_as_the_estimate_that_it_was_made_on(world):
    world.put(
        inventory("b", APP_2, peer_bytes_per_s=1e8, **SPEEDS), inventory("a", peer_bytes_per_s=1e8, **SPEEDS)
    )
    asked = pod("p", APP, HUGE_APP)
    estimated_s = world.decide(asked).estimate.pull_s[0, 0]
    world.schedule(asked, "a")
    assert queues(world)["a"] == pytest.approx(estimated_s) == 2 + (100 / 100 + 1010 / 10) + 1110 / 10


def test_a_cold_pod_avoids_a_queue_that_another_scheduler_made(world):
    world.put(pod("theirs", HUGE_APP, on="a", schedulerName="default-scheduler"))
    world.wait(50)
    reasons = world.reasons(pod("p", APP))
    assert (reasons["a"].queue_s, reasons["a"].score, reasons["b"].score) == (HUGE_PULL_S - 50, 0, 10)


@pytest.mark.parametrize(("policy", "queue_s"), [("IfNotPresent", 0), ("Always", HUGE_PULL_S)])
def test_a_cached_image_waits_in_a_serial_queue_only_under_always(world, policy, queue_s):
    world.put(inventory("a", APP_1, **SPEEDS), pod("pulling", HUGE_APP, on="a"))
    assert world.reasons(pod("p", APP, policy=policy))["a"].queue_s == queue_s


def test_on_a_parallel_node_a_pull_shares_the_link_instead_of_queueing(world):
    world.put(node("a", version="v1.34.1+k3s1"), pod("pulling", HUGE_APP, on="a"))
    assert world.reasons(pod("p", APP))["a"].queue_s == APP_PULL_S - 1


def test_a_burst_shares_one_download_before_any_binding_is_seen():
    cold = [made for name in "abcde" for made in (node(name), inventory(name, **SPEEDS))]
    world = World(*cold, inventory("source", APP_1), policy=load_policy("ldls"))
    assert len({world.schedule(pod(f"job-{i}", APP)) for i in range(5)}) <= 2
    assert sum(queues(world).values()) <= 2 * APP_PULL_S


def test_a_hundred_pods_with_no_requests_do_not_pile_onto_the_warm_node(world):
    world.put(inventory("a", APP_1, **SPEEDS))
    placed = Counter(world.schedule(pod(f"job-{i}", APP)) for i in range(100))
    assert placed["a"] - placed["b"] <= 10


def test_a_binding_confirms_the_booking_without_restarting_it(world):
    world.schedule(pod("p", APP), "a")
    world.wait(2)
    world.put(pod("p", APP), pod("p", APP, on="a"))
    world.wait(PROVISIONAL_S)
    assert queues(world)["a"] == APP_PULL_S - 2 - PROVISIONAL_S


def test_a_binding_elsewhere_moves_the_booking_and_pods_that_shared_it_take_it_over(world):
    world.schedule(pod("first", APP), "a")
    world.schedule(pod("second", NEW_APP), "a")
    world.put(pod("first", APP, on="b"))
    assert queues(world) == {"a": APP_PULL_S + 2, "b": APP_PULL_S, "source": 0}
    assert world.megabytes(pod("p", APP)) == {"a": 10, "b": 0}


def test_a_booking_that_is_never_bound_lapses(world):
    world.schedule(pod("p", HUGE_APP), "a")
    world.wait(PROVISIONAL_S + 1)
    assert (queues(world)["a"], world.megabytes(pod("q", HUGE_APP))["a"]) == (0, 1000)


def test_a_pod_scored_again_neither_follows_its_own_booking_nor_counts_twice(world):
    world.schedule(pod("p", APP), "a")
    assert world.megabytes(pod("p", APP)) == {"a": 110, "b": 110}
    world.schedule(pod("p", APP), "b")
    assert world.feature(pod("q", APP), "siblings") == {"a": 0, "b": 1, "source": 0}
    assert world.cluster.history.totals().pods == pytest.approx(1, abs=0.01)


def test_a_late_request_does_not_move_a_pod_that_is_bound(world):
    world.put(pod("p", APP, on="a"))
    world.schedule(pod("p", APP), "b")
    assert queues(world) == {"a": APP_PULL_S, "b": 0, "source": 0}


@pytest.mark.parametrize("outcome", [running, lambda bound: succeeded(bound, seconds=1)])
def test_a_started_pod_proves_its_image_is_there_until_a_later_inventory_says_otherwise(world, outcome):
    bound = pod("p", APP, on="a")
    world.put(bound, outcome(bound))
    world.put(inventory("a", **SPEEDS))  # read before the pull ended
    assert (queues(world)["a"], world.megabytes(pod("q", NEW_APP))["a"]) == (0, 20)
    world.wait(REPORT_LAG_S + 1)
    world.put(inventory("a", **SPEEDS))
    assert world.megabytes(pod("q", NEW_APP))["a"] == 120


def test_a_node_that_never_reports_keeps_only_its_latest_arrivals_and_not_for_ever(world):
    names = [f"registry.example/tool-{i}:1" for i in range(MAX_ARRIVALS)]  # each is a record and one layer
    for index, name in enumerate(names):
        bound = pod(f"p{index}", name, on="a")
        world.put(bound, succeeded(bound, seconds=1))
    cold = [world.megabytes(pod("q", name))["a"] > 0 for name in names]
    assert cold == [True] * (MAX_ARRIVALS // 2) + [False] * (MAX_ARRIVALS // 2)
    world.wait(ARRIVAL_MEMORY_S + 1)
    assert world.megabytes(pod("q", names[-1]))["a"] > 0


def test_an_inventory_with_the_image_ends_the_pull(world):
    world.put(pod("p", APP, on="a"))
    world.put(inventory("a", APP_1, **SPEEDS))
    assert queues(world)["a"] == 0


def test_once_an_init_container_runs_only_the_other_images_are_awaited(world):
    bound = pod("p", APP, on="a", initContainers=[container("init", HUGE_APP)])
    world.put(bound)
    world.put(bound | {"status": {"initContainerStatuses": [{"name": "init", "state": {"running": {}}}]}})
    assert queues(world)["a"] == APP_PULL_S


@pytest.mark.parametrize("reason", ["ErrImagePull", "ImagePullBackOff"])
def test_a_failed_pull_leaves_the_node_cold_and_idle(world, reason):
    bound = pod("p", APP, on="a")
    world.put(bound, with_status(bound, "Pending", {"waiting": {"reason": reason}}))
    assert (queues(world)["a"], world.megabytes(pod("q", APP))["a"]) == (0, 110)


def test_a_hung_pull_is_written_off_however_many_pods_join_it(world):
    patience_s = int(PATIENCE_FACTOR * APP_PULL_S + PATIENCE_S)
    for second in range(patience_s):
        world.put(pod(f"p{second // 20}", APP, on="a"), pod(f"q{second}", NEW_APP, on="a"))
        world.cluster.remove_pod(f"uid-q{second}", world.now_s)
        world.wait(1)
    assert world.megabytes(pod("q", APP))["a"] == 0
    world.wait(2)
    world.put(pod("p0", APP, on="a"))
    assert (queues(world)["a"], world.megabytes(pod("q", APP))["a"]) == (0, 110)


def test_a_pull_is_priced_again_when_the_registry_answers(world):
    bound = pod("p", "registry.example/new:1", on="a")
    world.put(bound)
    layers = image("new", debian=30, python=70, new=400).layers
    world.cluster.learn_image(pod_from_dict(bound).images[0], DEFAULT_PLATFORM, layers, world.now_s)
    assert (queues(world)["a"], world.megabytes(pod("q", APP))["a"]) == (1 + 50 + 50, 10)


@pytest.mark.parametrize(
    ("spec", "on_warm"),
    [
        ({"restartPolicy": "Never"}, range(25, 36)),
        ({"restartPolicy": "Never", "requests": {"cpu": "10m"}}, [100]),
        ({"restartPolicy": "Always"}, [100]),
    ],
)
def test_tasks_that_request_no_cpu_are_one_crowd_whatever_their_images(spec, on_warm):
    matrix = [image(f"registry.example/ci:{tag}", base=300, **{f"tag{tag}": 5}) for tag in range(20)]
    world = World(*map(node, "abcd"), inventory("a", *matrix), *map(inventory, "bcd"))
    placed = Counter(world.schedule(pod(f"p{i}", matrix[i % 20].names[0], **spec)) for i in range(100))
    assert placed["a"] in on_warm
