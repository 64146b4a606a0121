"""The objective, the PPO update, and `ldls train` as users call it."""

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
from ldls.scoring.features import AMOUNTS, LOOK_AHEAD, LOOK_AHEAD_TRAITS, TRAITS, encode
from ldls.scoring.model import TRAINING_KEY, Model
from sim.scheduling.batch import Batch
from sim.scheduling.served import served
from sim.training.experience import Experience
from sim.training.export import write_policy
from sim.training.fleets import random_scenario, random_shape
from sim.training.network import Network
from sim.training.ppo import clipped_loss, improve
from sim.training.rollout import play
from sim.training.settings import Objective, Settings
from sim.training.trainer import Trainer
from sim.world.world import Setting
from tests.sim.worlds import node, pod, world

torch.set_num_threads(1)  # as in a training worker

SMALL = str(Path(__file__).parents[2] / "examples/scenarios/trace.yaml")
SHORT_RUN = [SMALL, "--batch-pods=300", "--iterations=8"]


def random_network(**options):
    torch.manual_seed(0)
    network = Network(Settings(**options))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return network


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
    objective = Objective(**{"startup": 0, "compute": 0} | weights)
    batch = Batch([world([node(), node()], {"a": {"a": 100}}, [pod(0, "a", 99), pod(50, "a", 10)])])
    assert play(batch, lambda turn: np.array([0]), objective).cost.ravel() == pytest.approx(costs)


def test_random_fleets_run_from_three_nodes_to_several_hundred():
    rng = np.random.default_rng(0)
    scenarios = [random_scenario(random_shape(quantile, rng), rng) for quantile in np.linspace(0, 1, 40)]
    sizes = [sum(group.count for group in scenario.node_groups) for scenario in scenarios]
    assert min(sizes) == 3
    assert max(sizes) > 250
    assert {scenario.catalog for scenario in scenarios} == {"generated"}


@pytest.mark.parametrize("factors", [0, 6])
def test_an_update_moves_a_price_the_way_that_paid_in_each_kind_of_cluster(factors):
    settings, rng = Settings(factors=factors), np.random.default_rng(0)
    network = Network(settings)
    kinds = np.ones((2, len(TRAITS)), np.float32)
    kinds[1, TRAITS.index("size")] = 1000
    before, optimizer = network.prices(kinds), torch.optim.Adam(network.parameters(), 0.003)
    for _ in range(5):
        noise = rng.standard_normal((2000, 2, 1 + len(AMOUNTS)), np.float32)
        paid = noise[:, 0, 1] * np.float32([-1, 1] * 1000)
        experience = Experience(np.tile(kinds[:, None], (1000, 1, 1)), noise, paid, np.ones_like(paid))
        improve(network, optimizer, experience, settings)
    small, large = (network.prices(kinds) / before)[:, 0]
    assert small < 0.9 < 1.1 < large


def test_an_update_makes_a_price_rise_with_demand_if_that_paid():
    settings, traits = Settings(), np.ones((2, len(TRAITS)), np.float32)
    traits[0, TRAITS.index("demand")] = 0
    network = Network(settings)
    before, optimizer = network.prices(traits), torch.optim.Adam([network.slope], 0.01)
    for seed in range(10):
        noise = np.random.default_rng(seed).standard_normal((2000, 2, 1 + len(AMOUNTS)), np.float32)
        experience = Experience(np.tile(traits, (2000, 1, 1)), noise, noise[:, 1, 1], np.ones(2000))
        improve(network, optimizer, experience, settings)
    rare, popular = (network.prices(traits) / before)[:, 0]
    assert rare < 0.9 < 1.1 < popular


def test_training_learns_to_download_less_when_bytes_are_dear():
    workload = Workload(tasks=60, rate_per_s=1, zipf=1, work_gcycles=60, burst=(1, 4))
    nodes = node(count=12, bandwidth_mbps=(50, 200), max_containers=12)
    setting = Setting(Scenario(catalog="generated", images=15, nodes=nodes, workload=workload))
    settings = Settings(objective=Objective(gigabyte=500), batches=1, iterations=10)
    trainer = Trainer(settings, [setting])

    def policy(view, estimate, history):
        encoded = encode(view, estimate, history)
        return encoded.cost_s(trainer.network.prices(encoded.traits))

    def downloaded_bytes():
        batch = Batch([setting.draw(seed) for seed in range(20)])
        return sum(each.downloaded_bytes.sum() for each in batch.run(served(policy)))

    before = downloaded_bytes()
    for _ in range(settings.iterations):
        trainer.step(map)
    assert downloaded_bytes() < 0.95 * before


@pytest.mark.parametrize("factors", [0, 2])
def test_the_policy_file_computes_what_the_network_does(tmp_path, factors):
    network, path = random_network(factors=factors), tmp_path / "policy.onnx"
    write_policy(path, network, Settings(seed=5))
    traits = np.random.default_rng(0).exponential(2, (7, len(TRAITS))).astype(np.float32)
    model = Model(path)
    assert model.prices(traits) == pytest.approx(network.prices(traits), rel=1e-4)
    assert json.loads(model.metadata[TRAINING_KEY])["seed"] == 5
    assert b"network.py" not in path.read_bytes()


def test_fine_tuning_starts_as_the_shipped_policy():
    traits = np.random.default_rng(0).exponential(2, (7, len(TRAITS))).astype(np.float32)
    network = Trainer(Settings(from_shipped=True, seed=3), []).network
    assert network.prices(traits) == pytest.approx(Model().prices(traits), rel=1e-4)


def test_without_look_ahead_its_amounts_are_free_and_its_traits_unread():
    traits = np.ones((3, len(TRAITS)), np.float32)
    traits[1, [TRAITS.index(name) for name in LOOK_AHEAD_TRAITS]] = traits[2, TRAITS.index("size")] = 9
    usual, looking_ahead, large = random_network(look_ahead=False).prices(traits).tolist()
    assert usual == looking_ahead != large
    assert tuple(name for name, price in zip(AMOUNTS, usual, strict=True) if not price) == LOOK_AHEAD


def test_a_run_stopped_with_ctrl_c_ends_as_an_unbroken_one_does(tmp_path):
    whole, broken = tmp_path / "whole.onnx", tmp_path / "broken.onnx"
    checkpoint, curve = tmp_path / "broken.onnx.checkpoint", tmp_path / "broken.curve.csv"
    command = [Path(sys.executable).with_name("ldls"), "train", *SHORT_RUN, "--out", broken]
    # A shell starts background jobs with Ctrl-C ignored, and a child would inherit that.
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
        while process.poll() is None and not checkpoint.exists():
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
    assert [row["iteration"] for row in csv.DictReader(curve.read_text().splitlines())] == list("01234567")
