from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sim.scheduling.batch import Batch
from sim.world.world import load_setting

SCENARIO = Path(__file__).parents[2] / "examples/scenarios/trace.yaml"


@pytest.fixture
def env():
    return gymnasium.make("sim.gym:ldls/Placement-v0", scenario=SCENARIO)


@pytest.mark.filterwarnings("error")
def test_gymnasium_accepts_the_environment(env):
    check_env(env.unwrapped)


def test_rewards_add_up_to_the_start_up_time_that_evaluation_reports(env):
    _, info = env.reset(seed=3)
    actions, total, done = [], 0.0, False
    while not done:
        actions.append(info["action_mask"].argmax())
        _, reward, done, _, info = env.step(actions[-1])
        total += reward
    batch = Batch([load_setting(SCENARIO).draw(3)])
    (outcome,) = batch.run(lambda turn: np.array([actions[batch.placed]]))
    assert -total == pytest.approx(outcome.startup_s.sum())
