"""Credit, the PPO update, and `ldls train` as users call it."""

import csv
import json
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from ldls.cli import main
from ldls.errors import InputError
from ldls.formats.scenario import Scenario, Workload
from ldls.scoring.features import AMOUNTS, FEATURES, LOOK_AHEAD, encode
from ldls.scoring.model import TRAINING_KEY, Model
from sim.scheduling.batch import Batch
from sim.scheduling.served import served
from sim.training.advantage import advantages, eviction_blame_s
from sim.training.export import write_policy
from sim.training.fleets import random_scenario, random_shape
from sim.training.network import Network
from sim.training.ppo import clipped_loss
from sim.training.rollout import play
from sim.training.settings import Objective, Settings
from sim.training.trainer import Trainer
from sim.world.world import Setting
from tests.sim.worlds import node, pod, world

torch.set_num_threads(1)  # as in a training worker

SMALL = str(Path(__file__).parents[2] / "examples/scenarios/trace.yaml")
SHORT_RUN = [
    SMALL,
    "--batch-pods=600",
    "--search-iterations=2",
    "--ppo-iterations=9",
    "--polish-iterations=1",
]


def random_network(**options):
    torch.manual_seed(0)
    network = Network(**{"hidden": 8, "factors": 2} | options)
    network.standardise(torch.rand(len(FEATURES), 50))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return network


def test_an_advantage_is_the_discounted_saving_over_the_other_replicas():
    cost = np.array([[[1.0, 4.0, 0.0], [3.0, 0.0, 8.0]]])
    assert advantages(cost, gamma=0.5).tolist() == [[[1, 0, 4], [-1, 0, -4]]]


def test_a_refetch_is_blamed_on_the_pulls_that_filled_the_disk():
    images = {"a": {"a": 100}, "b": {"b": 100}}
    batch = Batch([world([node(disk_gb=0.2), node()], images, [pod(0, "a", 1), pod(50, "b"), pod(99, "a")])])
    (outcome,) = batch.run(lambda turn: np.array([[0, 0, 1][batch.placed]]))
    assert eviction_blame_s(batch.episodes[0], outcome) == pytest.approx([5.5, 5.5, -11])


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss"), [(1.1, 2, -2.2), (1.5, 2, -2.4), (1.5, -2, 3), (0.5, -2, 1.6)]
)
def test_the_loss_is_clipped_only_where_the_policy_would_gain(ratio, advantage, loss):
    assert clipped_loss(torch.tensor([ratio]).log(), torch.tensor([advantage]), 0.2) == pytest.approx(loss)


@pytest.mark.parametrize(
    ("weights", "costs"),
    [
        ({"startup": 2}, [26, 2]),
        ({"compute": 1}, [99, 10]),
        ({"gigabyte": 50}, [5, 0]),
        ({"imbalance": 16}, [0, 1]),  # the second pod joins 1/8 of a node, against a mean of 1/16
    ],
)
def test_each_objective_weight_prices_its_own_term(weights, costs):
    settings = Settings(objective=Objective(**{"startup": 0, "compute": 0} | weights), restart_share=0)
    batch = Batch([world([node(), node()], {"a": {"a": 100}}, [pod(0, "a", 99), pod(50, "a", 10)])])
    played = play(batch, lambda turn: np.array([0]), 1, settings, np.random.default_rng(0))
    assert played.cost.ravel() * played.startup_s == pytest.approx(costs)


def test_random_fleets_run_from_three_nodes_to_several_hundred():
    rng = np.random.default_rng(0)
    scenarios = [random_scenario(random_shape(quantile, rng), rng) for quantile in np.linspace(0, 1, 40)]
    sizes = [sum(group.count for group in scenario.node_groups) for scenario in scenarios]
    assert min(sizes) == 3
    assert max(sizes) > 250
    assert {scenario.catalog for scenario in scenarios} == {"generated"}


@pytest.mark.parametrize("phase", ["search", "ppo"])
def test_each_phase_alone_learns_to_download_less_when_bytes_are_dear(phase):
    workload = Workload(tasks=60, rate_per_s=1, zipf=1, work_gcycles=10)
    nodes = node(count=5, bandwidth_mbps=(50, 200), max_containers=30)
    setting = Setting(Scenario(catalog="generated", images=15, nodes=nodes, workload=workload))
    iterations = {
        "search_iterations": 0,
        "ppo_iterations": 0,
        "polish_iterations": 0,
        f"{phase}_iterations": 8,
    }
    settings = Settings(objective=Objective(gigabyte=500), batches=1, batch_pods=3000, **iterations)
    trainer = Trainer(settings, [setting])

    def downloaded_bytes():
        batch = Batch([setting.draw(seed) for seed in range(20)])
        return sum(each.downloaded_bytes.sum() for each in batch.run(served(as_policy(trainer.network))))

    before = downloaded_bytes()
    for _ in trainer.plan:
        trainer.step(map)
    assert downloaded_bytes() < 0.98 * before


def as_policy(network):
    def policy(view, estimate, history):
        encoded = encode(view, estimate, history)
        return estimate.finish_s + encoded.unit_s * network.correction(encoded.features)

    return policy


@pytest.mark.parametrize("factors", [0, 2])
def test_the_policy_file_computes_what_the_network_does(tmp_path, factors):
    network, path = random_network(factors=factors), tmp_path / "policy.onnx"
    write_policy(path, network, Settings(seed=5))
    features = np.random.default_rng(0).exponential(2, (len(FEATURES), 3, 7)).astype(np.float32)
    model = Model(path)
    assert model.correction(features) == pytest.approx(network.correction(features), abs=1e-3)
    assert json.loads(model.metadata[TRAINING_KEY])["seed"] == 5
    assert b"network.py" not in path.read_bytes()


def test_hidden_features_have_no_effect():
    network = random_network(hide=LOOK_AHEAD)
    features = np.ones((len(FEATURES), 1, 3), np.float32)
    features[[FEATURES.index(name) for name in LOOK_AHEAD], 0, 1] = 9
    features[AMOUNTS.index("pull"), 0, 2] = 9
    usual, looking_ahead, slow = network.correction(features)[0]
    assert usual == looking_ahead != slow


def test_a_run_stopped_with_ctrl_c_ends_as_an_unbroken_one_does(tmp_path):
    whole, broken = tmp_path / "whole.onnx", tmp_path / "broken.onnx"
    checkpoint, curve = tmp_path / "broken.onnx.checkpoint", tmp_path / "broken.curve.csv"
    command = [Path(sys.executable).with_name("ldls"), "train", *SHORT_RUN, "--out", broken]
    # A shell starts background jobs with Ctrl-C ignored, and a child would inherit that.
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
        while process.poll() is None and not (curve.exists() and "ppo" in curve.read_text()):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert (process.returncode, broken.exists()) == (130, False)
    assert message == f"Stopped. The same command goes on from {checkpoint}.\n"
    with pytest.raises(InputError, match="other options"):
        Trainer(Settings(seed=1), []).resume(checkpoint)

    assert (
        main(["train", *SHORT_RUN, f"--out={broken}"]) == main(["train", *SHORT_RUN, f"--out={whole}"]) == 0
    )
    assert broken.read_bytes() == whole.read_bytes()
    assert not checkpoint.exists()
    phases = [row["phase"] for row in csv.DictReader(curve.read_text().splitlines())]
    assert phases == ["search"] * 2 + ["ppo"] * 9 + ["polish"]
