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


def test_changing_a_mask_does_not_change_the_step(env):
    env.reset(seed=0)
    expected = env.step(1)[0]
    env.reset(seed=0)[1]["action_mask"][1] = False
    assert np.array_equal(env.step(1)[0], expected)


def test_an_action_that_is_no_node_is_refused_and_places_nothing(env):
    env = env.unwrapped
    env.reset(seed=0)
    expected = env.step(0)[0]
    env.reset(seed=0)
    for action in (-1, env.action_space.n, 1.0, np.array([0, 1])):
        with pytest.raises(gymnasium.error.InvalidAction, match="is not a node; give an integer from 0 to"):
            env.step(action)
    assert np.array_equal(env.step(0)[0], expected)
