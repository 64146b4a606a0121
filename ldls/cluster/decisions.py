"""Scoring one pod against the cluster, and booking the outcome."""

import logging
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ldls.cluster.objects import Pod
from ldls.cluster.recent import Recent
from ldls.cluster.state import Cluster, Situation
from ldls.scoring.estimate import Estimate, estimate
from ldls.scoring.policy import Policy, earliest_finish
from ldls.scoring.scores import DEFAULT_CROWD_LIMIT, Mask, likely_node, mask, scores
from ldls.scoring.view import Bools, Floats, Ints, View

GRADED_NODES = 100
_REMEMBERED_PODS = 4000

log = logging.getLogger(__name__)


class Decision(Struct):
    """The scores, and all that led to them."""

    pod: Pod
    situation: Situation
    estimate: Estimate
    mask: Mask
    cost_s: Floats
    scores: Ints
    fell_back: bool  # the policy failed, and `earliest-finish` stood in


class Scorer:
    def __init__(self, cluster: Cluster, policy: Policy, crowd_limit: int = DEFAULT_CROWD_LIMIT) -> None:
        self.cluster = cluster
        self._policy = policy
        self._crowd_limit = crowd_limit
        self._observed: Recent[str, None] = Recent(_REMEMBERED_PODS)
        self._failure_logged = False

    def decide(self, pod: Pod, offered: Sequence[str], now_s: float) -> Decision | None:
        """Score a pod without booking it. None if there is no node to score."""
        situation = self.cluster.situation(pod, offered, now_s)
        view = situation.view
        if not np.count_nonzero(view.feasible):
            return None
        times = estimate(view)
        limits = mask(view, times, self.cluster.history, self._crowd_limit)
        cost_s = self._apply_policy(view, times)
        fell_back = cost_s is None
        if cost_s is None:
            cost_s = earliest_finish(view, times, self.cluster.history)
        node_scores = _best_only(view, scores(view, times, cost_s, limits.allowed), limits.allowed)
        return Decision(pod, situation, times, limits, cost_s, node_scores, fell_back)

    def commit(self, decision: Decision, now_s: float) -> str:
        """Count the pod's demand and book its likely node, whose name is returned."""
        cluster, view = self.cluster, decision.situation.view
        likely = likely_node(view, decision.scores)
        if decision.pod.uid not in self._observed and view.alive.shape[1] == cluster.nodes.width:
            self._observed.put(decision.pod.uid, None)
            cluster.history.observe(_as_placed(view, likely.item()), decision.estimate, likely)
        name: str = cluster.nodes.names[likely.item()]
        cluster.expect(decision.pod, name, now_s)
        return name

    def _apply_policy(self, view: View, times: Estimate) -> Floats | None:
        try:
            cost_s = self._policy(view, times, self.cluster.history)
            if np.count_nonzero(view.feasible > np.isfinite(cost_s)):
                raise ArithmeticError("the policy gave a cost that is not a finite number")
        except Exception:  # ONNX Runtime's errors share no narrower base class
            if not self._failure_logged:
                log.exception("The policy failed; earliest-finish stands in whenever it does")
                self._failure_logged = True
            return None
        return cost_s


def _as_placed(view: View, column: int) -> View:
    """A placed pod is demand for its own platform's layers, and only their holders could have spared it."""
    if view.foreign is None:
        return view
    layer_bytes = view.layer_bytes * (1 - view.foreign[:, :, column])
    return replace(view, layer_bytes=layer_bytes, absent=view.absent + view.foreign)


def _best_only(view: View, node_scores: Ints, allowed: Bools) -> Ints:
    """Drop all but the best nodes to the lowest unmasked score, which keeps a large fleet's reply short."""
    if np.count_nonzero(node_scores) <= GRADED_NODES:
        return node_scores
    rank = node_scores[0] + view.free_slots[0] / (view.slots[0] + 1)
    best = np.argpartition(rank, -GRADED_NODES)[-GRADED_NODES:]
    any_masked = np.count_nonzero(allowed) < np.count_nonzero(view.feasible)
    flattened: Ints = np.minimum(node_scores, int(any_masked))
    flattened[0, best] = node_scores[0, best]
    return flattened
