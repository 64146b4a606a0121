"""Estimates, masks and scores, and what the shipped policy does in plain cases."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ldls.cluster.pulls import PullQueue
from ldls.cluster.run_times import RunTimes
from ldls.errors import InputError
from ldls.scoring.estimate import estimate
from ldls.scoring.features import FEATURES, encode
from ldls.scoring.history import History
from ldls.scoring.model import SHIPPED
from ldls.scoring.policy import earliest_start, load_policy
from ldls.scoring.scores import mask, scores
from ldls.scoring.view import View

MB = 1e6
USUAL = {
    "alive": True,
    "feasible": True,
    "parallel": False,
    "wait_s": 0,
    "queue_s": 0,
    "pulls": 0,
    "link_bytes_per_s": 10 * MB,
    "unpack_bytes_per_s": 100 * MB,
    "cpu_ghz": 1,
    "slots": 20,
    "free_slots": 20,
    "siblings": 0,
    "disk_bytes": 50e9,
    "disk_used_bytes": 1e9,
}


def view(held, sizes_mb=(100, 20), run_gcycles=0, **by_node):
    """One image of these layers. `held` is how many rows each node has, the record being the last."""
    rows, nodes = len(sizes_mb) + 1, len(held)
    by_node = USUAL | by_node
    by_node.setdefault("peer_bytes_per_s", by_node["link_bytes_per_s"])
    return View(
        always_pulls=np.zeros(1, np.float32),
        run_gcycles=np.array([run_gcycles], np.float32),
        layer_ids=np.arange(1, rows + 1)[None],
        layer_bytes=np.array([[*sizes_mb, 0]], np.float32) * np.float32(MB),
        layer_is_record=np.eye(rows, dtype=np.float32)[-1:],
        absent=(np.arange(rows)[:, None] >= np.array(held))[None].astype(np.float32),
        blob_only=None,
        **{
            name: np.full((1, nodes), value, bool if isinstance(USUAL.get(name), bool) else np.float32)
            for name, value in by_node.items()
        },
    )


def scored(a_view, policy=earliest_start, history=None):
    times, history = estimate(a_view), history or History(1, 100, a_view.slots.shape[1])
    cost_s = policy(a_view, times, history)
    return scores(a_view, times, cost_s, mask(a_view, times, history).allowed)[0].tolist()


def test_start_time_adds_queue_overhead_download_unpack_and_start():
    times = estimate(view([0, 1, 2, 3], queue_s=7, pulls=1, run_gcycles=30, cpu_ghz=[1, 1, 2, 3]))
    assert times.start_s[0] == pytest.approx([7 + 1 + 13.2 + 1, 7 + 1 + 2.2 + 1, 7 + 1 + 1, 1])
    assert times.compute_s[0] == pytest.approx([30, 30, 15, 10])


def test_a_blob_without_its_snapshot_costs_only_the_unpack():
    cold = view([0])
    times = estimate(replace(cold, blob_only=cold.absent * np.float32([[[1], [0], [0]]])))
    assert (times.download_s.item(), times.unpack_s.item()) == pytest.approx((2, 1.2))


def test_only_layers_that_another_node_has_come_at_the_mirror_s_rate():
    assert estimate(view([0, 1], peer_bytes_per_s=100 * MB)).download_s[0] == pytest.approx([1 + 2, 2])


def test_a_small_pull_does_not_wait_out_a_large_parallel_one():
    times = estimate(view([1, 1], queue_s=60, pulls=2, parallel=[True, False]))
    assert times.queue_s[0] == pytest.approx([2 * 2.2, 60])


@pytest.mark.parametrize(("parallel", "done_at_s"), [(False, {"a": 10, "b": 12}), (True, {"a": 12, "b": 8})])
def test_a_pull_queue_predicts_each_finish(parallel, done_at_s):
    queue = PullQueue(parallel=parallel)
    queue.add("a", 10, now_s=0)
    queue.add("b", 2, now_s=4)
    assert queue.done_at_s() == done_at_s


def test_run_times_prefer_the_first_known_key_then_all_pods():
    run_times = RunTimes()
    assert run_times.expected_gcycles(["job"]) == 0
    run_times.observe(["job", "image"], 10)
    run_times.observe(["image"], 20)
    run_times.observe(["other"], 60)
    assert [run_times.expected_gcycles(keys) for keys in (["job", "image"], ["new", "image"], [])] == [
        10,
        15,
        30,
    ]


def test_scores_fall_with_the_gap_to_the_best_node():
    best, near, far, worst = scored(view([3, 2, 1, 0], queue_s=[0, 1, 2, 50]))
    assert 10 == best > near > far > worst == 0


def test_nodes_within_a_second_get_equal_scores_whatever_the_policy_says():
    close = view([0, 0], sizes_mb=(5,), link_bytes_per_s=[10 * MB, 20 * MB])
    assert scored(close, lambda *_: np.float32([[0, 99]])) == [0, 0]


@pytest.mark.parametrize("limit", [{"siblings": [10, 0, 0]}, {"disk_used_bytes": [49.99e9, 0, 0]}])
@pytest.mark.parametrize("held", [[1, 1, 1], [1, 0, 0]])
def test_a_masked_node_scores_strictly_lowest(held, limit):
    masked, *others = scored(view(held, **limit))
    assert masked < min(others)


@pytest.mark.parametrize(
    ("wait_s", "masked"), [([14, 0, 0], False), ([14, 14, 0], True), ([30, 30, 0], False)]
)
def test_a_third_download_of_an_image_is_masked_unless_it_is_sooner(wait_s, masked):
    racing = view([3, 3 if wait_s[1] else 0, 0], wait_s=wait_s, queue_s=wait_s)
    assert mask(racing, estimate(racing), History(1, 100, 3)).allowed[0].tolist() == [True, True, not masked]


def test_a_third_download_is_left_to_the_policy_once_another_burst_asks_for_the_image():
    history, racing = History(1, 100, 3), view([3, 3, 0], wait_s=[14, 14, 0], queue_s=[14, 14, 0])
    other = replace(racing, layer_ids=np.array([[7, 8, 9]]))

    def third_is_allowed_after(*pods):
        for pod in pods:
            history.observe(pod, estimate(pod), np.array([0]))
        return mask(racing, estimate(racing), history).allowed[0, 2]

    assert not third_is_allowed_after(other, racing, racing, racing)
    assert third_is_allowed_after(other)


def test_a_mask_that_would_leave_no_node_is_dropped():
    assert scored(view([1, 0], disk_used_bytes=50e9)) == [10, 0]


def test_features_do_not_change_when_images_links_and_disks_grow_together():
    def features(scale):
        sizes = {name: USUAL[name] * scale for name in USUAL if "bytes" in name}
        scaled = view([0, 1, 3], sizes_mb=(100 * scale, 20 * scale), **sizes)
        return encode(scaled, estimate(scaled), History(1, 100, 3)).features()

    assert features(50) == pytest.approx(features(1), rel=1e-4)


def test_demand_counts_a_burst_once_and_stays_finite_for_ever():
    history, first = History(1, 100, 1), view([3])
    second = replace(first, layer_ids=np.array([[1, 7, 8]]))
    times = estimate(first)
    for pod in range(64_000):
        history.observe(second if pod % 8 == 0 else first, times, np.array([0]))
    assert history.outlook(second).demand[0] == pytest.approx([1, 0.5, 0.5], rel=0.03)


def test_the_only_image_of_a_cluster_stays_in_demand():
    history, only = History(1, 100, 1), view([3])
    times = estimate(only)
    for _ in range(10_000):
        history.observe(only, times, np.array([0]))
    assert history.outlook(only).demand.min() > 0.5


def test_a_common_sidecar_does_not_make_a_rare_image_popular():
    def with_sidecar(record):
        both = replace(view([0]), layer_ids=np.array([[1, 2, record]]))
        return replace(both, layer_is_record=np.float32([[0, 1, 1]]))

    history = History(1, 100, 1)
    for record in range(10, 90):
        history.observe(with_sidecar(record), estimate(with_sidecar(record)), np.array([0]))
    assert history.outlook(with_sidecar(10)).image_demand == pytest.approx(2 / 96, rel=0.05)


def test_only_an_image_that_has_met_a_full_fleet_is_exposed_to_the_next_peak():
    def image(record, free_slots):
        return replace(view([3, 0], free_slots=free_slots), layer_ids=np.array([[1, 2, record]]))

    def exposed(a_view):
        return encode(a_view, estimate(a_view), history).features()[FEATURES.index("exposed"), 0].tolist()

    history, quiet, peak = History(1, 100, 2), image(3, 20), image(4, 1)
    for pod in [quiet, peak] * 500:
        history.observe(pod, estimate(pod), np.array([0]))
    on_the_holder, on_a_new_node = exposed(image(4, 20))
    assert on_the_holder > 0.01 > on_a_new_node == 0
    assert exposed(quiet) == exposed(peak) == [0, 0]


@pytest.mark.parametrize("free_slots", [[6] + [0] * 49, [0] + [1] * 49], ids=["no GPU", "one idle GPU"])
def test_small_nodes_do_not_make_the_fleet_look_full(free_slots):
    history = History(1, 100, 50)
    gpu_pod = view([3] * 50, slots=[8] + [1] * 49, free_slots=free_slots)
    history.observe(gpu_pod, estimate(gpu_pod), np.array([0]))
    assert history.outlook(gpu_pod).found_full < 1e-6


def test_another_platform_s_layers_change_no_cost():
    own = view([3, 0])
    both = replace(
        own,
        layer_ids=np.array([[1, 2, 3, 4]]),
        layer_bytes=np.float32([[100 * MB, 20 * MB, 0, 120 * MB]]),
        layer_is_record=np.float32([[0, 0, 1, 0]]),
        absent=np.float32([[[0, 0], [0, 0], [0, 1], [0, 1]]]),
        foreign=np.float32([[[0, 1], [0, 1], [0, 0], [1, 0]]]),
    )
    warm_s = [load_policy("ldls")(each, estimate(each), History(1, 100, 2))[0, 0] for each in (own, both)]
    assert warm_s[1] == pytest.approx(warm_s[0], rel=1e-4)


def test_a_node_is_relied_on_for_other_pods_layers_until_they_are_copied():
    history, ours = History(1, 100, 3), view([3, 0, 0])
    other = replace(view([0, 0, 0]), layer_ids=np.array([[7, 8, 9]]))
    for _ in range(100):
        history.observe(ours, estimate(ours), np.array([0]))
        history.observe(other, estimate(other), np.array([2]))
    alone = history.outlook(other).relied_on_bytes[0]
    assert alone[:2] == pytest.approx([120 * MB * 100 / 216, 0], rel=0.02)
    assert history.outlook(ours).relied_on_bytes[0, 0] < alone[0] / 1000

    history.observe(ours, estimate(ours), np.array([1]))
    assert history.outlook(other).relied_on_bytes[0, :2] == pytest.approx([alone[0] / 10] * 2, rel=0.02)


@pytest.mark.parametrize("nodes", [2, 3, 30, 1000])
@pytest.mark.parametrize("sizes_mb", [(20, 2), (100, 20), (4000, 100)])
@pytest.mark.parametrize("run_gcycles", [0, 30, 3000])
@pytest.mark.parametrize("slots", [4, 110])
def test_the_shipped_policy_gets_the_plain_cases_right(nodes, sizes_mb, run_gcycles, slots):
    def winners(held=(0, 0), **pairs):
        """Node 0 has each pair's first value, and all the others its second."""
        by_node = {
            name: [first, *[rest] * (nodes - 1)] for name, (first, rest) in {"held": held, **pairs}.items()
        }
        pod = {"sizes_mb": sizes_mb, "run_gcycles": run_gcycles, "slots": slots, "free_slots": slots}
        node_scores = scored(view(**pod | by_node), load_policy("ldls"))
        return [node for node, score in enumerate(node_scores) if score == max(node_scores)]

    assert winners(held=(3, 0)) == [0]
    assert winners(held=(1, 0)) == [0]
    assert winners(link_bytes_per_s=(10 * MB, 3 * MB)) == [0]
    assert winners(queue_s=(0, sum(sizes_mb) / 5), pulls=(0, 2)) == [0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_any_view_gets_scores_from_0_to_10(data):
    nodes = data.draw(st.integers(1, 6))

    def each(low, high):
        return data.draw(st.lists(st.integers(low, high), min_size=nodes, max_size=nodes))

    a_view = view(
        each(0, 3),
        sizes_mb=(data.draw(st.integers(0, 10**6)), 0),
        run_gcycles=data.draw(st.integers(0, 10**8)),
        link_bytes_per_s=each(1, 10**11),
        queue_s=each(0, 10**6),
        slots=each(1, 500),
        free_slots=each(1, 500),
        siblings=each(0, 500),
        disk_bytes=each(1, 10**14),
        disk_used_bytes=each(0, 10**14),
    )
    assert set(scored(a_view, load_policy("ldls"))) <= set(range(11))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "not a usable policy"),
        (lambda content: b"", "not a usable policy"),
        (lambda content: content.replace(b"ldls.encoding\x12\x012", b"ldls.encoding\x12\x019"), "is 9"),
    ],
)
def test_a_bad_policy_file_is_refused_with_its_name_and_the_cause(tmp_path, damage, cause):
    path = tmp_path / "mine.onnx"
    path.write_bytes(damage(SHIPPED.read_bytes()))
    with pytest.raises(InputError, match=rf"mine\.onnx.*{cause}"):
        load_policy("ldls", path)
