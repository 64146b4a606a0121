"""When the resolver asks, and how often."""

import asyncio
import email.utils
import time

import pytest
from aiohttp import web

from extender.registry import resolver as limits
from extender.registry import transport
from extender.registry.caches import Lru
from ldls.images.reference import parse
from tests.registry.images import image, index
from tests.registry.support import AMD64, ARM64, answering, at, error_of

APP = image("base", "app")
BOTH = index({"linux/amd64": APP, "linux/arm64": image("arm")})


@pytest.fixture
def resolver(mock, make_resolver):
    mock.push("app", "1", APP)
    return make_resolver(*mock.flags)


async def hang(request, kind):
    await asyncio.Event().wait()


async def test_many_pods_cause_one_lookup_of_two_requests(mock, resolver):
    changes = []
    resolver.on_answer = lambda *change: changes.append((*change, resolver.peek(*change).layers))
    lookups = {resolver.request(at(mock), AMD64) for _ in range(50)}
    assert len(lookups) == 1
    assert resolver.peek(at(mock), AMD64) is None
    await asyncio.wait(lookups)
    assert resolver.request(at(mock), AMD64) is None
    assert mock.requests() == ["GET manifests", "GET blobs"]
    assert changes == [(at(mock), AMD64, APP.layers)]


async def test_two_platforms_share_the_index(mock, resolver):
    mock.push("app", "1", BOTH)
    await asyncio.gather(resolver.resolve(at(mock), AMD64), resolver.resolve(at(mock), ARM64))
    assert sorted(mock.requests()) == 2 * ["GET blobs"] + 3 * ["GET manifests"]


async def test_a_second_name_for_known_content_costs_one_request_or_none(mock, resolver):
    mock.push("app", "1", BOTH)
    mock.push("app", "latest", BOTH)
    await resolver.resolve(at(mock), AMD64)
    assert mock.requests() == ["GET manifests", "GET manifests", "GET blobs"]
    await resolver.resolve(at(mock, "app"), AMD64)
    await resolver.resolve(at(mock, f"app@{BOTH.digest}"), AMD64)
    assert mock.requests() == ["GET manifests"]


async def test_challenges_and_tokens_are_remembered(start_mock, make_resolver, clock):
    registry = await start_mock("token")
    resolver = make_resolver(*registry.flags)

    async def requests_for(repository, tag):
        registry.push(repository, tag, image(repository, tag))
        await resolver.resolve(at(registry, f"{repository}:{tag}"), AMD64)
        return registry.requests()

    lookup = ["GET manifests", "GET blobs"]
    assert await requests_for("public/a", "1") == ["GET manifests", "GET token", *lookup]
    assert await requests_for("public/b", "1") == ["GET token", *lookup]
    assert await requests_for("public/b", "2") == lookup
    clock.now_s += 60
    assert await requests_for("public/b", "3") == ["GET token", *lookup]
    registry.tokens.clear()  # revoked early
    assert await requests_for("public/b", "4") == ["GET manifests", "GET token", *lookup]


async def test_tags_are_checked_by_head_and_sooner_under_always(mock, resolver, clock):
    await resolver.resolve(at(mock), AMD64)
    mock.requests()
    assert resolver.request(at(mock), AMD64, always=True) is None
    clock.now_s += limits.ALWAYS_LIFETIME_S
    assert resolver.request(at(mock), AMD64) is None
    await resolver.request(at(mock), AMD64, always=True)
    clock.now_s += limits.TAG_LIFETIME_S
    await resolver.request(at(mock), AMD64)
    assert mock.requests() == 2 * ["HEAD manifests"]
    assert resolver.statuses()[mock.host].lookups == {"ok": 1, "unchanged": 2}


@pytest.mark.parametrize("status", [200, 405])
async def test_a_head_that_tells_no_digest_is_followed_by_get(mock, resolver, clock, status):
    async def useless_head(request, kind):
        return web.Response(status=status) if request.method == "HEAD" else None

    await resolver.resolve(at(mock), AMD64)
    mock.intercept, release = useless_head, image("new")
    mock.push("app", "1", release)
    clock.now_s += limits.TAG_LIFETIME_S
    assert (await resolver.resolve(at(mock), AMD64)).layers == release.layers


async def test_a_digest_is_never_checked_again(mock, resolver, clock):
    pinned = at(mock, f"app@{APP.digest}")
    await resolver.resolve(pinned, AMD64)
    clock.now_s += 1e6
    assert resolver.request(pinned, AMD64, always=True) is None


async def test_failures_back_off_up_to_a_cap_and_then_recover(mock, resolver, clock):
    mock.intercept = answering(lambda _: web.Response(status=503))
    tried_at_s = []
    for second in range(40):
        if lookup := resolver.request(at(mock), AMD64):
            await lookup
            tried_at_s.append(second)
        clock.now_s += 1
    assert tried_at_s == [0, 1, 3, 7, 15, 25, 35]
    status = resolver.statuses()[mock.host]
    assert (status.lookups, status.last_ok_at_s) == ({"unreachable": 7}, 0)
    assert status.last_error == f"{mock.host}/app:1: {mock.host} answered 503"
    mock.intercept = None
    clock.now_s += 10
    assert (await resolver.resolve(at(mock), AMD64)).layers == APP.layers
    assert resolver.failure(at(mock), AMD64) is None


async def test_the_last_answer_outlives_the_registry(mock, resolver, clock):
    known = await resolver.resolve(at(mock), AMD64)
    await mock.stop()
    clock.now_s += limits.TAG_LIFETIME_S
    await resolver.request(at(mock), AMD64)
    assert resolver.failure(at(mock), AMD64).reason == "unreachable"
    assert resolver.peek(at(mock), AMD64) is known


@pytest.mark.parametrize("retry_after", ["120", "date"])
async def test_a_429_pauses_the_whole_registry_for_as_long_as_it_asks(mock, resolver, clock, retry_after):
    if retry_after == "date":
        retry_after = email.utils.formatdate(time.time() + 120, usegmt=True)
    mock.intercept = answering(lambda _: web.Response(status=429, headers={"Retry-After": retry_after}))
    await error_of(resolver, at(mock, "other:1"))
    mock.intercept = None
    clock.now_s += 100
    assert (await error_of(resolver, at(mock))).reason == "rate_limited"
    assert mock.requests() == ["GET manifests"]
    clock.now_s += 21
    assert (await resolver.resolve(at(mock), AMD64)).layers == APP.layers


@pytest.mark.parametrize("kind", ["manifests", "token"])
async def test_a_429_with_no_hint_doubles_the_pause(start_mock, make_resolver, clock, kind):
    registry = await start_mock("token")
    registry.intercept = answering(lambda _: web.Response(status=429, headers={"Retry-After": "soon"}), kind)
    resolver, asked_at_s = make_resolver(*registry.flags), []
    for second in range(40):
        assert (await error_of(resolver, at(registry, f"app:{second}"))).reason == "rate_limited"
        if registry.requests():
            asked_at_s.append(second)
        clock.now_s += 1
    assert asked_at_s == [0, 5, 15, 35]


async def test_a_brief_wait_leaves_the_lookup_running(mock, resolver):
    release = asyncio.Event()

    async def slow(request, kind):
        await release.wait()

    mock.intercept = slow
    lookup = resolver.request(at(mock), AMD64)
    assert await asyncio.wait([lookup], timeout=0.01) == (set(), {lookup})
    release.set()
    await lookup
    assert resolver.peek(at(mock), AMD64).layers == APP.layers


async def test_a_registry_that_never_answers_times_out(mock, resolver, monkeypatch):
    monkeypatch.setattr(transport, "REQUEST_TIMEOUT_S", 0.05)
    mock.intercept = hang
    assert "timed out" in str(await error_of(resolver, at(mock)))


async def test_a_hung_registry_does_not_hold_up_another(mock, start_mock, make_resolver):
    hung = await start_mock()
    hung.intercept = hang
    mock.push("app", "1", APP)
    resolver = make_resolver(*mock.flags, *hung.flags)
    lookups = [resolver.request(at(hung, f"app:{n}"), AMD64) for n in range(1000)]
    started = list(filter(None, lookups))
    assert len(started) == limits.MAX_LOOKUPS_PER_REGISTRY
    assert (await resolver.resolve(at(mock), AMD64)).layers == APP.layers
    assert not any(lookup.done() for lookup in started)
    await resolver.close()
    assert all(lookup.done() for lookup in started)


async def test_a_command_may_ask_for_more_images_than_run_at_once(mock, resolver):
    count = 3 * limits.MAX_LOOKUPS_PER_REGISTRY
    for n in range(count):
        mock.push("app", str(n), APP)
    found = await asyncio.gather(*(resolver.resolve(at(mock, f"app:{n}"), AMD64) for n in range(count)))
    assert [each.layers for each in found] == count * [APP.layers]


async def test_images_in_use_stay_when_the_cache_is_full(mock, make_resolver, monkeypatch):
    monkeypatch.setattr(limits, "CACHED_LAYERS", 30)
    resolver = make_resolver(*mock.flags)
    for n in range(10):
        mock.push("app", str(n), APP)
        await resolver.resolve(at(mock, f"app:{n}"), AMD64)
        resolver.request(at(mock, "app:0"), AMD64)
    assert [n for n in range(10) if resolver.peek(at(mock, f"app:{n}"), AMD64)] == [0, 8, 9]


def test_replacing_a_value_frees_its_room():
    cache = Lru(10, len)
    cache.put("kept", "1234")
    for _ in range(5):
        cache.put("replaced", "123456")
    assert (cache.get("kept"), cache.get("replaced")) == ("1234", "123456")


async def test_pods_cannot_create_metric_labels_without_end(make_resolver):
    resolver = make_resolver()
    for n in range(limits.MAX_REGISTRIES + 10):
        await resolver.request(parse(f"r{n}.localhost/app"), AMD64)  # refused by name, with no connection
    assert len(resolver.statuses()) == limits.MAX_REGISTRIES + 1
    assert resolver.statuses()["other"].lookups == {"refused": 10}


async def test_lookups_can_be_turned_off(mock, make_resolver):
    resolver = make_resolver(*mock.flags, "--no-registry-lookups")
    assert resolver.request(at(mock), AMD64) is None
    assert "turned off" in str(await error_of(resolver, at(mock)))
