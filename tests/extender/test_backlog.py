"""In a long queue the next pod is scored ahead of its call, and never gets scores that are not its own."""

import time

import pytest

from extender import backlog
from extender.service import Service
from ldls.cluster.objects import DEFAULT_PLATFORM
from tests.extender.calls import both_forms, schedule, watch_shows
from tests.extender.objects import image, inventory, node, pod, running
from tests.extender.world import APP, APP_1, HUGE, HUGE_APP, OTHER, World

NAMES = ["app", "huge", "cold"]
PAIR = ["a", "b"]
ON_B = image("registry.example/on-b:1", on_b=500)
QUEUE = [pod(f"p{index}", (APP, HUGE_APP)[index % 2]) for index in range(backlog.LONG_QUEUE_PODS + 5)]


@pytest.fixture
async def service(monkeypatch):
    """Two pods of the queue have been placed. `scored` lists the pods scored since."""
    monkeypatch.setattr(backlog, "FRESH_S", 60)
    world = World(*map(node, NAMES), inventory("app", APP_1), inventory("huge", HUGE), inventory("cold"))
    service = Service(world.scorer)
    for each in QUEUE:
        watch_shows(service, each)
    for each in QUEUE[:2]:
        await schedule(service, each, NAMES)
    service.scored, decide = [], world.scorer.decide

    def noted(a_pod, *arguments):
        service.scored.append(a_pod.uid.removeprefix("uid-"))
        return decide(a_pod, *arguments)

    monkeypatch.setattr(world.scorer, "decide", noted)
    return service


async def test_each_pod_is_scored_once_and_ahead_of_its_call_until_the_queue_is_short(service):
    assert await schedule(service, QUEUE[2], NAMES[::-1]) == ["app"]
    assert service.scored == ["p3"]
    assert "uid-p3" not in service.cluster.placements.by_uid
    for index in range(3, 8):
        assert await schedule(service, QUEUE[index], NAMES) == [NAMES[index % 2]]
    assert service.scored == ["p3", "p4", "p5", "p6", "p7"]


async def test_a_pod_out_of_turn_gets_its_own_scores_and_no_guess_follows(service):
    assert await schedule(service, QUEUE[3], NAMES) == ["huge"]
    assert service.scored == ["p3"]


async def test_a_pod_whose_image_has_changed_gets_new_scores(service):
    assert await schedule(service, pod("p2", HUGE_APP), NAMES) == ["huge"]


async def test_other_nodes_on_offer_get_new_scores(service):
    assert await schedule(service, QUEUE[2], ["huge", "cold"]) == ["huge", "cold"]
    assert service.scored == ["p2"]


async def test_old_scores_are_not_used(service, monkeypatch):
    monkeypatch.setattr(backlog, "FRESH_S", 0)
    for index in range(20):
        watch_shows(service, running(pod(f"other-{index}", APP, on="app")))
    assert "app" not in await schedule(service, QUEUE[2], NAMES)


async def test_pods_that_leave_the_queue_are_not_waited_for(service):
    service.on_pod_deleted("uid-p3")
    watch_shows(service, QUEUE[4] | {"status": {"conditions": [{"reason": "Unschedulable"}]}})
    await schedule(service, QUEUE[2], NAMES)
    assert service.scored == ["p5"]


async def test_late_news_of_a_booked_pod_does_not_make_the_queue_long(service):
    for each in QUEUE[:2]:
        watch_shows(service, each)
    for each in QUEUE[-3:]:
        service.on_pod_deleted(each["metadata"]["uid"])
    await schedule(service, QUEUE[2], NAMES)
    assert service.scored == []


def queued(monkeypatch, *images):
    """Two nodes, and a long queue that starts with pods of these images."""
    monkeypatch.setattr(backlog, "FRESH_S", 60)
    pair = [*map(node, PAIR), inventory("a", APP_1), inventory("b", APP_1, ON_B)]
    service = Service(World(*pair, inventory("source", HUGE, OTHER)).scorer, api=object())
    service.ready = True
    pods = [pod(f"first-{index}", name) for index, name in enumerate(images)]
    for each in [*pods, *QUEUE]:
        watch_shows(service, each)
    return service, pods


@pytest.mark.parametrize(("taken", "free"), [PAIR, PAIR[::-1]])
async def test_scores_do_not_rest_on_a_tie_that_has_been_broken_since(monkeypatch, taken, free):
    service, pods = queued(monkeypatch, APP, HUGE_APP, OTHER.names[0])
    await schedule(service, pods[0], PAIR)
    assert await schedule(service, pods[1], PAIR) == PAIR
    watch_shows(service, pod("first-1", HUGE_APP, on=taken))
    assert await schedule(service, pods[2], PAIR) == [free]


async def test_scores_do_not_rest_on_a_guess_that_a_registry_has_corrected_since(monkeypatch):
    service, pods = queued(monkeypatch, APP, APP, "registry.example/unseen:1")
    for each in pods[:2]:
        await schedule(service, each, PAIR)
    (unseen,) = both_forms(pods[2])[1].images
    service.cluster.learn_image(unseen, DEFAULT_PLATFORM, ON_B.layers, time.monotonic())
    assert await schedule(service, pods[2], PAIR) == ["b"]
