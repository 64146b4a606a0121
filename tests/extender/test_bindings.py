"""When a pod waits for the binding of the one before it."""

import asyncio
import json
import time

import pytest

from extender import bindings
from extender.app import create_app
from extender.service import Service
from tests.extender.calls import both_forms, schedule, watch_shows
from tests.extender.objects import inventory, node, pod, request
from tests.extender.world import HUGE, HUGE_APP, OTHER, World

OTHER_APP = OTHER.names[0]
NAMES = [f"n{index}" for index in range(bindings.MOST_TIED_NODES + 1)]
PAIR = NAMES[:2]


@pytest.fixture
def service(request, monkeypatch):
    max_wait_s, s_per_minute = getattr(request, "param", (60, 60))
    monkeypatch.setattr(bindings, "MAX_WAIT_S", max_wait_s)
    monkeypatch.setattr(bindings, "WAIT_BUDGET_S_PER_MINUTE", s_per_minute)
    world = World(*map(node, NAMES), *map(inventory, NAMES), inventory("source", HUGE, OTHER))
    service = Service(world.scorer, api=object())  # the tests stand in for its watches
    service.ready = True
    return service


@pytest.mark.parametrize(("taken", "free"), [PAIR, PAIR[::-1]])
async def test_the_next_pod_avoids_the_node_that_really_won_a_tie(service, taken, free):
    assert await schedule(service, pod("first", HUGE_APP), PAIR) == PAIR
    second = asyncio.create_task(schedule(service, pod("second", OTHER_APP), PAIR))
    await asyncio.sleep(0.1)
    watch_shows(service, pod("first", HUGE_APP))  # late news of its creation
    await asyncio.sleep(0.01)
    watch_shows(service, pod("first", HUGE_APP, on=taken))
    assert await asyncio.wait_for(second, 10) == [free]


async def test_a_call_that_has_to_wait_for_a_binding_is_not_answered_at_once(service):
    at_once, body = create_app(service).state.score_at_once, json.dumps(request(pod("p", OTHER_APP), *PAIR))
    await schedule(service, pod("first", HUGE_APP), PAIR)
    assert not at_once(body.encode(), print)
    service.cluster.remove_pod(uid := both_forms(pod("first", HUGE_APP))[1].uid, time.monotonic())
    service.on_pod_deleted(uid)
    assert at_once(body.encode(), print)


@pytest.mark.parametrize("service", [(0.01, 60)], indirect=True)
async def test_a_binding_that_never_shows_holds_up_one_pod(service):
    await schedule(service, pod("first", HUGE_APP), PAIR)
    assert service.bindings.awaited
    assert await schedule(service, pod("second", OTHER_APP), NAMES[2:4]) == NAMES[2:4]
    assert not service.bindings.awaited


@pytest.mark.parametrize("service", [(0.05, 0.09)], indirect=True)
async def test_slow_bindings_are_waited_for_only_while_the_budget_lasts(service, monkeypatch):
    waits, wait = [], asyncio.wait
    monkeypatch.setattr(asyncio, "wait", lambda *args, **options: waits.append(1) or wait(*args, **options))
    for pair in (NAMES[0:2], NAMES[2:4], NAMES[4:6]):
        await schedule(service, pod(pair[0], HUGE_APP), pair)
        assert service.bindings.awaited
        await service.bindings.wait()
        watch_shows(service, pod(pair[0], HUGE_APP, on=pair[0]))
    assert len(waits) == 1


@pytest.mark.parametrize("names", [NAMES[:1], NAMES], ids=["one winner", "a wide tie"])
async def test_no_pod_waits_after(service, names):
    await schedule(service, pod("first", HUGE_APP), names)
    assert not service.bindings.awaited


async def test_no_pod_waits_after_a_tie_between_warm_nodes(service):
    for name in PAIR:
        watch_shows(service, pod(name, HUGE_APP, on=name))
    assert await schedule(service, pod("first", HUGE_APP), PAIR) == PAIR
    assert not service.bindings.awaited
