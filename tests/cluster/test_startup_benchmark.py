"""The parts of bench/startup that need no cluster."""

import pytest
from rich.console import Console

from bench.startup import summary, workload
from bench.startup.pods import go_duration_s
from ldls.formats.catalog import Catalog, CatalogImage, CatalogLayer, read_catalog
from ldls.formats.scenario import read_scenario
from ldls.formats.trace import read_trace

CATALOG = Catalog(
    tuple(CatalogImage(f"app-{n}:1", (CatalogLayer(f"sha256:{n:x}", 1000),)) for n in range(40))
)


def test_the_seed_alone_decides_the_workload():
    first, again, other = (workload.draw(CATALOG, seed) for seed in (0, 0, 1))
    assert first == again
    assert first.link_mbps != other.link_mbps
    assert first.fingerprint != other.fingerprint


def test_the_simulator_reads_the_workload_that_the_cluster_runs(tmp_path):
    drawn = workload.draw(CATALOG, 0)
    costs = {"pull_s": 0.2, "start_s": 0.5, "stop_s": 2.0, "unpack_mb_per_s": 300}
    scenario = read_scenario(workload.write_scenario(drawn, "parallel", costs, tmp_path))

    assert [group.pulls for group in scenario.node_groups] == ["parallel"] * 6
    assert list(read_catalog(tmp_path / scenario.catalog).images) == drawn.images
    rows = read_trace(tmp_path / scenario.workload.trace).arrivals
    assert [(row.time_s, *row.names, row.duration_s) for row in rows] == drawn.arrivals


def test_ratios_compare_only_the_same_seeds():
    def figures(startup_s, gb):
        return {summary.STARTUP: startup_s, summary.P95: 20, summary.BYTES: gb}

    measured = {"stock": {0: figures(9, 10), 1: figures(90, 100)}, "ldls": {0: figures(3, 4)}}
    console = Console(width=140)
    with console.capture() as output:
        console.print(summary.table(measured, {"ldls": {0: figures(2.7, 4.2)}}, "Serial"))
    (row,) = (line for line in output.get().splitlines() if "ldls" in line)
    assert [cell.strip() for cell in row.split("|")[6:10]] == ["3.00", "40%", "2.70 (-10%)", "4.20 (+5%)"]


@pytest.mark.parametrize(("text", "seconds"), [("340ms", 0.34), ("3.5s", 3.5), ("1m2.5s", 62.5), ("0s", 0)])
def test_the_kubelets_durations_are_read(text, seconds):
    assert go_duration_s(text) == pytest.approx(seconds)
