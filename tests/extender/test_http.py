"""The routes, on a snapshot."""

import json
from collections import Counter
from contextlib import contextmanager
from ipaddress import ip_network

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from extender import wire
from extender.app import create_app
from extender.service import Service
from ldls.cluster.decisions import GRADED_NODES
from tests.extender.objects import container, inventory, node, pod, request, running, succeeded
from tests.extender.test_nodes import broken_policy
from tests.extender.world import APP, APP_1, World

NAMES = ("warm", "cold")


def two_nodes(**options):
    return World(node("warm"), node("cold"), inventory("warm", APP_1), **options)


@contextmanager
def serving(world, *, caller="127.0.0.1", callers=(), **options):
    app = create_app(Service(world.scorer, **options), callers=callers)
    with TestClient(app, client=(caller, 1)) as http:
        yield http


@pytest.fixture
def http():
    with serving(two_nodes()) as client:
        yield client


def scores(http, body):
    response = http.post("/prioritize", json=body)
    assert response.status_code == 200, response.text
    return {entry["Host"]: entry["Score"] for entry in response.json()}


def test_the_reply_is_a_bare_array_of_hosts_and_integer_scores(http):
    response = http.post("/prioritize", json=request(pod("p", APP), *NAMES))
    assert response.content == b'[{"Host":"warm","Score":10},{"Host":"cold","Score":0}]'
    assert response.headers["content-length"] == str(len(response.content))


def test_whole_nodes_are_accepted_in_place_of_names(http):
    body = {"Pod": pod("p", APP), "Nodes": {"items": [node(name) for name in NAMES]}, "NodeNames": None}
    assert scores(http, body) == {"warm": 10, "cold": 0}


def test_fields_that_scoring_has_no_use_for_are_never_decoded(http):
    odd = pod("p", APP, metadata={"managedFields": "x" * 1_000_000}, tolerations=7, affinity=[None])
    assert scores(http, request(odd, "warm", "cold")) == {"warm": 10, "cold": 0}


def test_unknown_nodes_and_images_get_valid_scores(http):
    assert scores(http, request(pod("p", APP), "warm", "new")) == {"warm": 10, "new": 0}
    assert scores(http, request(pod("p", "registry.example/unknown"), "cold", "new")) == {"cold": 0, "new": 0}
    assert scores(http, request(pod("p", APP))) == {}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "truncated"),
        (b"\xff{", "malformed"),
        (b"[]", "Expected `object`"),
        (b'{"x":' + b"[" * 100_000, "ExtenderArgs"),
        ({"NodeNames": ["a"]}, "`Pod`"),
        ({"Pod": {}, "NodeNames": ["a"]}, "`spec`"),
        ({"Pod": pod("p", APP)}, "`NodeNames`"),
        ({"Pod": pod("p", APP), "NodeNames": "a"}, "$.NodeNames"),
        (request(pod("p", 7), "a"), "$.Pod.spec.containers[0].image"),
        (request(pod("p", APP), "a" * 254), "length <= 253"),
        (request(pod("p", APP, requests={"cpu": "lots"}), "a"), "'lots' is not a resource quantity"),
        (request(pod("p", APP), *["a"] * (wire.MAX_NODES + 1)), f"over the limit of {wire.MAX_NODES}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_gets_a_400_that_names_the_cause(http, body, cause):
    response = http.post("/prioritize", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 400
    assert cause in response.json()["error"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_the_limit_gets_a_413(http, chunked):
    body = b" " * (wire.MAX_REQUEST_BYTES + 1)
    response = http.post("/prioritize", content=iter([body]) if chunked else body)
    assert response.status_code == 413
    assert "16 MiB" in response.json()["error"]


def places(value, path=()):
    yield path
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield from places(child, (*path, key))


FULL_POD = pod(
    "p",
    APP,
    requests={"cpu": "1", "memory": "1Gi"},
    metadata={"labels": {"ldls.io/run-seconds": "5"}, "ownerReferences": [{"uid": "j", "controller": True}]},
    initContainers=[container("init", "registry.example/init:1", "Always") | {"restartPolicy": "Always"}],
    volumes=[{"image": {"reference": "registry.example/data:1", "pullPolicy": "Never"}}],
    overhead={"cpu": "1m"},
    resources={"requests": {"cpu": "2"}},
    imagePullSecrets=[{"name": "login"}],
    nodeName="",
    restartPolicy="Never",
)
FULL_REQUEST = request(FULL_POD | {"status": succeeded(FULL_POD, 5)["status"] | {"phase": "Pending"}}, *NAMES)
AWKWARD = ["", "0", "1e999", "-1", "Succeeded", "Running", "warm", APP, "0001-01-01T00:00:00", 2**64, 1e308]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(AWKWARD),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def test_no_request_gets_a_500_or_a_score_out_of_range(http):
    @settings(derandomize=True, deadline=None, max_examples=400)
    @given(st.sampled_from(list(places(FULL_REQUEST))[1:]), JSON | st.sampled_from(AWKWARD))
    def post_with_one_value_replaced(path, value):
        parent = body = json.loads(json.dumps(FULL_REQUEST))
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = value
        response = http.post("/prioritize", content=json.dumps(body))
        if response.status_code == 200:
            assert all(e["Host"] in body["NodeNames"] and e["Score"] in range(11) for e in response.json())
        else:
            assert (response.status_code, list(response.json())) == (400, ["error"])

    post_with_one_value_replaced()
    metrics = http.get("/metrics").text
    assert 'ldls_prioritize_requests_total{outcome="failed"} 0.0' in metrics
    assert "ldls_policy_fallbacks_total 0.0" in metrics


def large_fleet():
    """The first 150 nodes are warm."""
    names = [f"n{i}" for i in range(300)]
    held = [inventory(n, *[APP_1][: i < 150], link_bytes_per_s=1e5 * (i + 1)) for i, n in enumerate(names)]
    return World(*map(node, names), *held, crowd_limit=1), names


def test_a_large_reply_keeps_only_the_best_nodes_and_one_of_them_is_booked():
    world, names = large_fleet()
    world.put(running(pod("load", "registry.example/other:1", on="n0")))
    with serving(world) as http:
        reply = scores(http, request(pod("p", APP), *names))
    assert list(reply.values()) == [10] * GRADED_NODES
    assert set(reply) <= set(names[1:150])
    assert names[world.cluster.placements.by_uid["uid-p"].column] in reply


def test_a_masked_node_stays_strictly_lowest_in_a_large_reply():
    world, names = large_fleet()
    world.put(running(pod("sibling", APP, on="n0")))
    with serving(world) as http:
        reply = scores(http, request(pod("p", APP), *names))
    assert list(reply) == names[1:]
    assert Counter(reply.values()) == {10: GRADED_NODES, 1: len(names) - 1 - GRADED_NODES}


def test_pods_of_other_profiles_get_no_scores_and_book_nothing():
    world = two_nodes()
    with serving(world, scheduler_names=["ldls"]) as http:
        assert scores(http, request(pod("p", APP, schedulerName="other"), *NAMES)) == {}
        assert not world.cluster.placements.by_uid
        assert scores(http, request(pod("p", APP), *NAMES))
        assert list(world.cluster.placements.by_uid) == ["uid-p"]


def test_explaining_a_pod_neither_books_it_nor_drops_its_booking():
    world = two_nodes()
    with serving(world) as http:
        scores(http, request(pod("booked", APP), *NAMES))
        for name in ("booked", "other"):
            best, worst = http.post("/explain", json=request(pod(name, APP), *NAMES)).json()["nodes"]
            assert (best["node"], worst["download_bytes"]) == ("warm", 110e6)
    assert list(world.cluster.placements.by_uid) == ["uid-booked"]


@pytest.mark.parametrize(
    ("caller", "listed", "status"),
    [
        ("::ffff:127.0.0.1", [], 200),
        ("::1", [], 200),
        ("192.0.2.1", [], 403),
        ("::ffff:192.0.2.1", ["2001:db8::/32", "192.0.2.0/24"], 200),
        ("2001:db8::1", ["192.0.2.0/24", "2001:db8::/32"], 200),
        ("198.51.100.1", ["192.0.2.0/24"], 403),
    ],
)
def test_only_loopback_and_listed_callers_may_score_and_probes_stay_open(caller, listed, status, caplog):
    world = two_nodes()
    with serving(world, caller=caller, callers=list(map(ip_network, listed))) as http:
        for path in ("/prioritize", "/explain"):
            assert http.post(path, json=request(pod("p", APP), *NAMES)).status_code == status
        assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    assert len(world.cluster.placements.by_uid) == (status == 200)
    assert caplog.text.count(f"{caller} may not call") == (status == 403)


def test_metrics_show_whether_the_scheduler_calls_and_count_fallbacks_and_guesses():
    with serving(two_nodes(policy=broken_policy)) as http:
        assert "ldls_last_prioritize_timestamp_seconds 0.0\n" in http.get("/metrics").text
        assert scores(http, request(pod("p", "registry.example/app:9"), *NAMES)) == {"warm": 10, "cold": 0}
        lines = http.get("/metrics").text.splitlines()
    assert "ldls_last_prioritize_timestamp_seconds 0.0" not in lines
    assert {
        'ldls_prioritize_requests_total{outcome="scored"} 1.0',
        "ldls_prioritize_duration_seconds_count 1.0",
        "ldls_policy_fallbacks_total 1.0",
        'ldls_image_resolutions_total{source="guess"} 1.0',
        'ldls_nodes{inventory="missing"} 1.0',
        'ldls_bookings{state="provisional"} 1.0',
    } <= set(lines)
