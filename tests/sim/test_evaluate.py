"""`ldls evaluate`, as users call it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ldls.cli import main
from ldls.formats.scenario import Overheads
from ldls.scoring.model import SHIPPED
from sim.evaluation.compare import _measure
from sim.evaluation.contenders import NAMES
from sim.evaluation.statistics import interval, student_975
from tests.sim.worlds import node, pinned, pod, saved, world

EXAMPLES = Path(__file__).parents[2] / "examples/scenarios"
SMALL = str(EXAMPLES / "trace.yaml")


def evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["policies"]


def test_json_has_every_policy_and_repeats_exactly(capsys):
    policies = evaluate(capsys, SMALL, "--seeds", 3)
    assert tuple(policies) == NAMES
    for figures in policies.values():
        assert 1 <= figures["startup_mean_s"] < figures["completion_mean_s"]
        assert figures["startup_p95_s"] > 0 < figures["downloaded_gb"]
    assert evaluate(capsys, SMALL, "--seeds", 3, "--policies", "LDLS, stock")["stock"] == policies["stock"]


def test_the_shipped_policy_leads_stock_and_the_layer_rules(capsys):
    policies = evaluate(capsys, EXAMPLES / "edge.yaml", "--seeds", 4, "--policies", "ldls,stock,lrscheduler")
    assert policies["stock"]["startup_mean_s"] > 3 * policies["ldls"]["startup_mean_s"]
    assert policies["lrscheduler"]["difference_ci95"]["startup_mean_s"][0] > 0


def test_the_report_stands_alone_and_keeps_names_as_text(capsys, tmp_path):
    policy, report = shutil.copy(SHIPPED, tmp_path / "<img src=x>.onnx"), tmp_path / "report.html"
    assert main(["evaluate", SMALL, "--seeds=2", f"--policies=stock,{policy}", f"--report={report}"]) == 0
    assert "±" in capsys.readouterr().out
    page = report.read_text()
    assert page.count("<polyline") == 6
    assert "&lt;img src=x&gt;" in page
    assert not any(outside in page for outside in ("<img", "<script", "<link", "http"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.yaml"], "missing.yaml: No such file"),
        ([SMALL, "--policies", "stok"], "did you mean 'stock'"),
        ([SMALL, "--model", SMALL], "trace.yaml: not a usable policy"),
        ([SMALL, "--policies", "stock", "--model", str(SHIPPED)], "--model: none of --policies uses it"),
        ([SMALL, "--report", "/no/such/folder/report.html"], "cannot be written"),
    ],
)
def test_bad_input_gets_status_2_and_one_line(capsys, arguments, message):
    assert main(["evaluate", *arguments]) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert message in error


@pytest.mark.parametrize(("degrees", "tabled"), [(1, 12.706), (6, 2.447), (19, 2.093), (120, 1.980)])
def test_student_quantiles_match_the_tables(degrees, tabled):
    assert student_975(degrees) == pytest.approx(tabled, rel=1e-3)


def test_an_interval_needs_two_seeds():
    assert interval(np.array([1.0])) is None
    assert interval(np.array([1.0, 2.0, 3.0])) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("evaluate scenario.yaml --seeds=1 --policies=stock --report=trace.csv", "trace.csv"),
        ("evaluate scenario.yaml --seeds=1 --policies=stock --report=catalog.json", "catalog.json"),
        ("evaluate scenario.yaml --seeds=1 --policies=stock,ldls.onnx --report=ldls.onnx", "ldls.onnx"),
        ("evaluate scenario.yaml --seeds=1 --policies=ldls --model=. --report=ldls.onnx", "ldls.onnx"),
        ("train scenario.yaml --iterations=0 --out=trace.csv", "trace.csv"),
        ("train scenario.yaml --iterations=0 --out=catalog.json", "catalog.json"),
    ],
)
def test_no_output_replaces_an_input(capsys, tmp_path, monkeypatch, command, victim):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, [node()], [pod(0, "new")])
    shutil.copy(SHIPPED, "ldls.onnx")
    before = Path(victim).read_bytes()
    assert main(command.split()) == 2
    assert f"{victim}: is an input" in capsys.readouterr().err
    assert Path(victim).read_bytes() == before


def test_a_node_s_load_is_its_mean_share_of_slots_from_placement_to_end():
    # The third pod queues from 0 s to 20 s with no slot, and the run ends at 40 s.
    nodes, overheads = [node(max_containers=2), node(join_s=1000)], Overheads(pull_s=0, start_s=1, stop_s=1)
    queued = world(nodes, {"a": {"a": 0}}, [pod(0, "a", 18)] * 3, overheads=overheads)
    assert _measure(queued, pinned(queued, 0, 0, 0)).load_by_node == pytest.approx([60 / 80, 0])
