"""In a long queue the next pod is scored ahead of its call, and never gets scores that are not its own."""

import pytest

from extender import backlog
from extender.service import Service
from tests.extender.calls import schedule, watch_shows
from tests.extender.objects import inventory, node, pod, running
from tests.extender.world import APP, APP_1, HUGE, HUGE_APP, World

NAMES = ["app", "huge", "cold"]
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
    watch_shows(service, QUEUE[1])  # late news of one that is booked
    await schedule(service, QUEUE[2], NAMES)
    assert service.scored == ["p5"]
