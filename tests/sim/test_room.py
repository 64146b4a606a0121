"""Warm nodes, and pods that say what they need."""

from dataclasses import replace

import pytest

from ldls.errors import InputError
from ldls.formats.catalog import Holding
from ldls.formats.scenario import Resources
from ldls.formats.trace import Needs
from sim.scheduling import peers
from sim.scheduling.batch import Batch
from sim.scheduling.floor import floor
from sim.world.world import load_setting
from tests.sim.worlds import MB, node, pinned, pod, saved, turn_after, world

IMAGES = {"a": {"a": 10}}


def test_a_warm_node_fetches_only_what_it_lacks_and_the_scheduler_knows(tmp_path):
    path = saved(tmp_path, [node(), node(name="warm")], [pod(0, "new")], (Holding("warm", ("old",)),))
    warm = load_setting(path).draw(0)
    assert turn_after(warm).estimate.missing_bytes.tolist() == [[110 * MB, 10 * MB]]
    assert pinned(warm, 1).downloaded_bytes == floor(warm).downloaded_bytes == [10 * MB]
    assert pinned(replace(warm, held={}), 1).downloaded_bytes == [110 * MB]


def test_requests_fill_a_node_and_an_ended_pod_frees_it():
    nodes = [node(allocatable=Resources(cpu_cores=cores), taken=Resources(cpu_cores=1)) for cores in (4, 9)]
    pods = [pod(time_s, "a", needs=Needs(requests=(2, 0, 0))) for time_s in (0, 1, 100)]
    second = turn_after(world(nodes, IMAGES, pods), 0).view
    assert second.feasible.tolist() == [[False, True]]
    assert (second.slots.tolist(), second.free_slots.tolist()) == ([[2, 4]], [[0, 4]])
    assert turn_after(world(nodes, IMAGES, pods), 0, 1).view.feasible.all()


def test_pods_that_request_nothing_fit_beyond_what_scoring_assumes():
    nodes = [node(count=2, allocatable=Resources(cpu_cores=0.1))]
    assert turn_after(world(nodes, IMAGES, [pod(0, "a", needs=Needs())] * 3), 0, 0).view.feasible.all()


def test_a_full_pool_keeps_its_pods_and_holds_up_no_others():
    nodes = [node(pool="small", max_containers=1), node(count=2)]
    pods = [*[pod(0, "a", 1000, needs=Needs(("small",)))] * 3, pod(1, "a", needs=Needs())]
    (outcome,) = Batch([world(nodes, IMAGES, pods)]).run(peers.stock)
    assert outcome.node.tolist()[:3] == [0, 0, 0]
    assert outcome.startup_s[3] < 5
    assert outcome.choice_share == 0.25


def test_replicas_spread_before_they_share_a_node():
    pods = [pod(0, "a", needs=Needs(spread_group="web"))] * 4
    assert turn_after(world([node(count=3)], IMAGES, pods), 0, 2).view.feasible.tolist() == [[0, 1, 0]]
    assert turn_after(world([node(count=3)], IMAGES, pods), 0, 2, 1).view.feasible.all()


def test_mistyped_names_suggest_the_right_ones(tmp_path):
    path = saved(tmp_path, [node(name="edge-1")], [pod(0, "new", needs=Needs(("egde-1",)))])
    with pytest.raises(InputError, match=r"trace.csv: allowed_nodes: .*did you mean 'edge-1'"):
        load_setting(path)
    trace = tmp_path / "trace.csv"
    trace.write_text(trace.read_text().replace("allowed_nodes", "allowed_node"))
    with pytest.raises(InputError, match="unknown column 'allowed_node'; did you mean 'allowed_nodes'"):
        load_setting(path)


def test_stock_weighs_cpu_and_memory_as_kube_scheduler_does():
    whole = Resources(cpu_cores=2, memory_gb=10)
    nodes = [node(allocatable=whole, taken=Resources(cpu_cores=cores)) for cores in (0.6, 0.5)]
    turn = turn_after(world(nodes, IMAGES, [pod(0, "a", needs=Needs(requests=(0.2, 1, 0)))]))
    assert turn.view.free_slots.tolist() == [[7, 7]]
    assert turn.batch.episodes[0].room.score(0).tolist() == [75 + 85, 77 + 87]
    assert peers.stock(turn) == [1]


@pytest.mark.parametrize("leave_s", [None, 50])
def test_an_overfilled_pool_neither_takes_nor_adds_slots_elsewhere(leave_s):
    nodes = [node(pool="p", max_containers=1, leave_s=leave_s), node(pool="q", max_containers=1)]
    crowd = [pod(0, "a", duration_s, needs=Needs(("p",))) for duration_s in (1000, 1000, 1000, 20)]
    pods = [*crowd, *[pod(100, "a", 10, needs=Needs(("q",)))] * 2]
    (outcome,) = Batch([world(nodes, IMAGES, pods)]).run(peers.stock)
    assert outcome.node.tolist() == [0, 0, 0, 0, 1, 1]
    # The last pod finds no free slot anywhere, and waits for the one before it.
    assert outcome.startup_s == pytest.approx([3.1] * 5 + [14.1])
