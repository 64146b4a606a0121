"""The simulator as a Gymnasium environment: one step places one pod."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from ldls.errors import InputError
from ldls.scoring.features import FEATURES, encode
from ldls.scoring.scores import likely_node, mask
from ldls.scoring.view import Bools, Floats
from sim.scheduling.batch import Batch
from sim.world.world import load_setting

FEATURE_CAP = 1e6


class PlacementEnv(gymnasium.Env[Floats, np.int64]):
    """The observation is [node, feature], as the shipped policy sees it, and the action is a node.

    The reward is minus the seconds that pods spent waiting to start during the step, so an episode's rewards
    add up to minus its total start-up time. A node that is not on offer stands for the least loaded one.
    """

    def __init__(self, scenario: str | Path) -> None:
        self._setting = load_setting(Path(scenario))
        if self._setting.scenario.physics != "containerd":
            raise InputError(f"{scenario}: physics: this environment has no cloud; use containerd")
        nodes = sum(group.count for group in self._setting.scenario.node_groups)
        self.action_space = gymnasium.spaces.Discrete(nodes)
        self.observation_space = gymnasium.spaces.Box(0, FEATURE_CAP, (nodes, len(FEATURES)))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """A seed gives the world that `ldls evaluate` draws for it."""
        super().reset(seed=seed)
        world = self._setting.draw(int(self.np_random.integers(2**31)) if seed is None else seed)
        self._batch = Batch([world])
        self._charged_s = 0.0
        return self._next_pod(), {"action_mask": self.action_masks()}

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        batch, view, (episode,) = self._batch, self._turn.view, self._batch.episodes
        if batch.placed == batch.pods:
            raise gymnasium.error.ResetNeeded("every pod is placed; call reset()")
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(
                f"action {action!r} is not a node; give an integer from 0 to {batch.nodes - 1}"
            )
        unscored = np.zeros(view.feasible.shape, np.int64)
        batch.place(
            self._turn, np.array([action]) if view.feasible[0, action] else likely_node(view, unscored)
        )
        if done := batch.placed == batch.pods:
            observation = np.zeros((batch.nodes, len(FEATURES)), np.float32)
            episode.outcome()
        else:
            observation = self._next_pod()
        waited_s = episode.waited_s()
        reward, self._charged_s = self._charged_s - waited_s, waited_s
        return observation, reward, done, False, {"action_mask": self.action_masks()}

    def action_masks(self) -> Bools:
        return self._allowed.copy()

    def _next_pod(self) -> Floats:
        self._turn = turn = self._batch.next_turn()
        self._allowed: Bools = mask(turn.view, turn.estimate, self._batch.history).allowed[0]
        features = encode(turn.view, turn.estimate, self._batch.history).features()
        observation: Floats = np.minimum(features[:, 0].T, FEATURE_CAP)
        return observation


gymnasium.register("ldls/Placement-v0", entry_point="sim.gym:PlacementEnv")
