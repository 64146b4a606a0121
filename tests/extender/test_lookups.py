"""When the extender asks a registry, and when a pod waits for the answer."""

import asyncio
import time
from dataclasses import replace

import msgspec
import pytest
from aiohttp import web

from extender import lookups
from extender.app import create_app
from extender.registry.options import resolver_from
from extender.registry.resolver import TAG_LIFETIME_S
from extender.service import Service
from ldls.cluster.images import Source
from ldls.formats.inventory import HeldImage
from ldls.images.layers import key_of
from ldls.images.reference import parse
from tests.extender import calls, objects
from tests.extender.calls import both_forms
from tests.extender.objects import image, inventory, node, pod, running
from tests.extender.world import World
from tests.registry import images
from tests.registry.mock import MockRegistry
from tests.registry.support import AMD64, ARM64, answering, arguments


@pytest.fixture
async def registry():
    mock = await MockRegistry(pki=None).start()
    for tag in range(20):
        mock.push(f"app{tag or ''}", "2", images.image("base", f"app_2_{tag}"))
    yield mock
    await mock.stop()


@pytest.fixture
async def service(registry):
    """Node "warm" holds app:1, which shares its base with the app:2 that only the registry has."""
    held = image(f"{registry.host}/app:1", base=50, app_1=5)
    world = World(node("warm"), node("cold"), inventory("warm", held), inventory("cold"))
    resolver = resolver_from(arguments(*registry.flags))
    yield Service(world.scorer, resolver=resolver, scheduler_names=["ldls"])
    await resolver.close()


@pytest.fixture
def hanging(registry):
    """The registry answers nothing until this event is set."""
    release = asyncio.Event()

    async def intercept(request, kind):
        await release.wait()

    registry.intercept = intercept
    return release


async def decide(service, a_pod):
    return await service.decide(*both_forms(a_pod), ["warm", "cold"])


async def watch_shows(service, a_pod):
    """Returns when all lookups have ended."""
    calls.watch_shows(service, a_pod)
    await asyncio.gather(*service.lookups.resolver._lookups._tasks.values())


@pytest.fixture
def waits(monkeypatch):
    """The timeouts that pods have waited with."""
    monkeypatch.setattr(lookups, "MAX_WAIT_S", 0.05)
    monkeypatch.setattr(lookups, "WAIT_BUDGET_S_PER_MINUTE", 0.175)
    seen, wait = [], asyncio.wait

    def recording(futures, timeout):
        seen.append(timeout)
        return wait(futures, timeout=timeout)

    monkeypatch.setattr(lookups.asyncio, "wait", recording)
    return seen


async def test_the_first_pod_of_an_unseen_release_waits_and_finds_its_base_layer(registry, service):
    situation = (await decide(service, pod("p", f"{registry.host}/app:2"))).situation
    assert situation.sources == [Source.REGISTRY]
    assert situation.view.absent[0].tolist() == [[1, 1], [0, 1], [1, 1]]  # record, base, top


async def test_a_call_that_has_to_wait_for_the_registry_is_not_answered_at_once(registry, service):
    at_once, replies = create_app(service).state.score_at_once, []
    body = msgspec.json.encode(objects.request(pod("p", f"{registry.host}/app:2"), "warm", "cold"))
    assert (at_once(body, replies.append), replies) == (False, [])
    await decide(service, pod("p", f"{registry.host}/app:2"))
    assert (at_once(body, replies.append), len(replies)) == (True, 1)


async def test_a_lookup_starts_when_the_watch_shows_a_pod_that_is_ours_or_bound(registry, service):
    name = f"{registry.host}/app:2"
    await watch_shows(service, pod("pending", name, schedulerName="other"))
    await watch_shows(service, running(pod("running", name, on="cold")))
    assert registry.requests() == []
    for a_pod in (
        pod("ours", name),
        pod("bound", f"{registry.host}/app1:2", on="cold", schedulerName="other"),
    ):
        await watch_shows(service, a_pod)
        assert registry.requests()


async def test_an_image_that_a_node_holds_or_that_is_never_pulled_is_not_looked_up(registry, service):
    decision = await decide(service, pod("p", f"{registry.host}/app:1"))
    await watch_shows(service, pod("p", f"{registry.host}/app:2", policy="Never"))
    assert (decision.situation.sources, registry.requests()) == ([Source.INVENTORY], [])


async def test_under_always_a_held_tag_is_checked_in_the_background(registry, service):
    registry.push("app", "1", images.image("base", "moved"))
    asked = pod("p", f"{registry.host}/app:1", policy="Always")
    assert (await decide(service, asked)).estimate.missing_bytes[0, 0] == 0
    await watch_shows(service, asked)
    assert (await decide(service, asked)).estimate.missing_bytes[0, 0] > 0


@pytest.mark.parametrize(
    ("runtime", "requests"),
    [("containerd", ["HEAD manifests"]), ("docker", ["GET manifests", "GET blobs"])],  # it estimates sizes
)
async def test_a_held_tag_that_has_not_moved_costs_no_pull(registry, service, runtime, requests):
    name, pushed = f"{registry.host}/app:2", images.image("base", "app_2_0")
    held = HeldImage((name,), (key_of(pushed.digest),), pushed.layers)
    service.cluster.put_inventory("warm", objects.held(held, runtime=runtime), time.monotonic())
    asked = pod("p", name, policy="Always")
    await watch_shows(service, asked)
    assert registry.requests() == requests
    decision = await decide(service, asked)
    assert decision.situation.sources == [Source.REGISTRY]
    assert decision.estimate.missing_bytes[0].tolist() == [0, sum(each.size_bytes for each in pushed.layers)]


async def test_a_platform_that_an_image_lacks_is_rechecked_by_head_and_is_no_failure(registry):
    name, now_s, intel = f"{registry.host}/app:1", [0.0], images.image("intel")
    registry.push("app", "1", images.index({"linux/amd64": intel}))
    world = World(node("amd"), node("arm", arch="arm64"), inventory("amd", image(name, intel=50)))
    resolver = resolver_from(arguments(*registry.flags), clock=lambda: now_s[0])
    asking = lookups.Lookups(world.cluster, resolver)

    async def next_pod():
        now_s[0] += TAG_LIFETIME_S
        waits = asking.start(*both_forms(pod("p", name)))
        await resolver.request(parse(name), ARM64)
        return len(waits), registry.requests()

    assert await next_pod() == (1, ["GET manifests"])
    assert await next_pod() == (0, ["HEAD manifests"])
    assert resolver.statuses()[registry.host].lookups == {"ok": 1, "unchanged": 1}
    assert world.decide(pod("p", name)).situation.sources == [Source.INVENTORY, Source.GUESS]
    registry.push("app", "1", images.index({"linux/amd64": intel, "linux/arm64": images.image("arm")}))
    await next_pod()
    assert world.decide(pod("p", name)).situation.sources == [Source.INVENTORY, Source.REGISTRY]
    await resolver.close()


async def test_an_unchanged_answer_outranks_a_pull_that_came_before_it(registry, service, monkeypatch):
    monkeypatch.setattr("extender.registry.resolver.ALWAYS_LIFETIME_S", 0)
    name, resolver = f"{registry.host}/app:2", service.lookups.resolver
    await resolver.request(parse(name), AMD64)
    for held in ([], [image(name, base=50, older=5)]):
        service.cluster.put_inventory("cold", objects.held(*held), time.monotonic())
    assert (await decide(service, pod("p", name))).situation.sources == [Source.INVENTORY]
    await resolver.request(parse(name), AMD64, always=True)
    assert resolver.statuses()[registry.host].lookups == {"ok": 1, "unchanged": 1}
    assert (await decide(service, pod("p", name))).situation.sources == [Source.REGISTRY]


async def test_nodes_with_no_agent_hold_the_version_that_their_digest_names(registry, monkeypatch):
    monkeypatch.setattr("extender.registry.resolver.TAG_LIFETIME_S", 0)
    name = f"{registry.host}/app:1"
    old, new = images.image("base", "old"), images.image("base", "new")
    nodes = {"stale": node("stale"), "current": node("current")}
    for made, held in zip(nodes.values(), (old, new), strict=True):
        made["status"]["images"] = [{"names": [f"{registry.host}/app@{held.digest}", name]}]
    world, resolver = World(*nodes.values()), resolver_from(arguments(*registry.flags))
    lookups.Lookups(world.cluster, resolver)
    for pushed in (old, new):
        registry.push("app", "1", pushed)
        await resolver.resolve(parse(name), AMD64)
        world.wait(1)
    await resolver.close()
    missing_bytes = world.decide(pod("p", name, policy="Always")).estimate.missing_bytes
    assert missing_bytes[0].tolist() == [new.layers[-1].size_bytes, 0]


async def test_nodes_that_disagree_on_a_tag_make_it_worth_a_lookup(registry, service):
    name = f"{registry.host}/app:1"
    other = replace(image("other", base=50, moved=5), names=(name,))
    service.cluster.images.hold([other], service.cluster.nodes.platform(0), exact_sizes=True)
    await watch_shows(service, pod("p", name))
    assert registry.requests()


async def test_a_slow_registry_holds_up_one_pod_and_the_rest_get_a_guess(registry, waits, hanging, service):
    for name in "abc":
        decision = await decide(service, pod(name, f"{registry.host}/app:2"))
        assert decision.situation.sources == [Source.GUESS]
    assert len(waits) == 1
    hanging.set()
    await asyncio.sleep(0.2)
    assert (await decide(service, pod("d", f"{registry.host}/app:2"))).situation.sources == [Source.REGISTRY]


async def test_many_unknown_images_cannot_spend_more_than_the_budget(registry, waits, hanging, service):
    for index in range(1, 20):
        await decide(service, pod("p", f"{registry.host}/app{index}:2"))
    assert 1 <= len(waits) <= 3


async def test_a_registry_that_fails_leaves_the_guess(registry, service):
    registry.intercept = answering(lambda request: web.Response(status=503))
    decision = await decide(service, pod("p", f"{registry.host}/app:2"))
    assert decision.situation.sources == [Source.GUESS]
    assert decision.scores[0, 0] > decision.scores[0, 1]
