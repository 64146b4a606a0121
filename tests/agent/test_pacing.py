from collections import Counter
from itertools import pairwise

import pytest

from ldls.formats.inventory import Inventory
from tests.agent.fleet import Fleet, made_up_inventory


def busiest_ten_seconds(fleet):
    return max(Counter(at_s // 10 for at_s, _ in fleet.writes).values())


@pytest.mark.parametrize("nodes", [6, 100, 5000])
def test_a_fleet_that_changes_all_the_time_keeps_to_twenty_writes_a_second(nodes):
    fleet = Fleet(nodes, busy=True)
    fleet.run_until(500)
    assert len(fleet.writes) / 500 == pytest.approx(20, rel=0.01)
    assert busiest_ten_seconds(fleet) < 250


def test_a_fleet_does_not_stampede_after_an_outage():
    fleet = Fleet(1000, busy=True)
    fleet.run_until(100)
    fleet.down = True
    fleet.run_until(400)
    fleet.down = False
    before = len(fleet.writes)
    fleet.run_until(502)
    assert len(fleet.writes) - before >= 1000
    assert busiest_ten_seconds(fleet) < 250


def test_large_inventories_are_written_less_often():
    fleet = Fleet(20, busy=True, held=made_up_inventory(1000, own_layers=0))
    fleet.run_until(100)
    assert len(fleet.writes) / 100 == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("nodes", [1, 6, 130])
def test_an_idle_agent_writes_as_late_as_its_promise_allows(nodes):
    fleet = Fleet(nodes, busy=False)
    fleet.offer(0, Inventory(runtime="watched"))
    fleet.run_until(300)
    writes = [(at_s, held) for at_s, held in fleet.writes if held.runtime]
    assert len(writes) > 10
    for (at_s, held), (next_s, _) in pairwise(writes):
        assert 0.75 * held.heartbeat_s < next_s - at_s <= held.heartbeat_s + 1e-6


def test_a_burst_of_changes_in_a_small_fleet_is_one_write_within_a_second():
    fleet = Fleet(10, busy=False)
    fleet.run_until(5)
    fleet.writes.clear()
    for speed in (1.0, 2.0, 3.0):
        fleet.offer(0, Inventory(link_bytes_per_s=speed))
        fleet.run_until(fleet.now_s + 1e-4)
    fleet.run_until(6)
    assert [held.link_bytes_per_s for _, held in fleet.writes] == [3.0]


@pytest.mark.parametrize(("free_bytes", "writes"), [(495, 1), (480, 2)])
def test_only_a_real_change_in_free_space_is_worth_a_write(free_bytes, writes):
    fleet = Fleet(1, busy=False, held=Inventory(disk_bytes=1000, disk_free_bytes=500))
    fleet.run_until(2)
    fleet.offer(0, Inventory(disk_bytes=1000, disk_free_bytes=free_bytes))
    fleet.run_until(4)
    assert len(fleet.writes) == writes


def test_the_heartbeat_stops_while_the_runtime_cannot_be_read():
    fleet = Fleet(1, busy=False)
    fleet.run_until(2)
    fleet.offer(0, None)
    fleet.run_until(100)
    assert len(fleet.writes) == 1
    fleet.offer(0, Inventory())
    fleet.run_until(101)
    assert len(fleet.writes) == 2
