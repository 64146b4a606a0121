"""Scores the next pod of a long queue while kube-scheduler is still filtering nodes for it.

Scheduling is serial, so this takes the scoring out of the time between one pod and the next.
"""

from collections import OrderedDict
from collections.abc import Sequence

from extender.bindings import Bindings
from ldls.cluster.decisions import Decision, Scorer
from ldls.cluster.images import GUESSED
from ldls.cluster.objects import Pod
from ldls.scoring.view import Bools

LONG_QUEUE_PODS = 100  # in a shorter one, the latest binding is worth more than the time saved
FRESH_S = 0.02  # less than a busy watch lags by


class Backlog:
    def __init__(self, scorer: Scorer, bindings: Bindings) -> None:
        self._scorer = scorer
        self._bindings = bindings
        self._waiting: OrderedDict[str, Pod] = OrderedDict()  # as the watch showed them, oldest first
        self._last_offer: Bools | None = None
        self._prepared: Decision | None = None
        self._prepared_at_s = 0.0

    def add(self, pod: Pod) -> None:
        if pod.uid not in self._scorer.cluster.placements.by_uid:  # its call can come before the watch's news
            self._waiting[pod.uid] = pod

    def remove(self, uid: str) -> None:
        self._waiting.pop(uid, None)

    def decide(self, pod: Pod, offered: Sequence[str], now_s: float) -> Decision | None:
        """The prepared scores, if they are fresh and for just this pod and these nodes, or else new ones."""
        prepared, self._prepared = self._prepared, None
        if prepared and prepared.pod == pod and now_s - self._prepared_at_s < FRESH_S:
            offer, complete = self._scorer.cluster.nodes.select(offered)
            if complete and offer is prepared.situation.view.feasible and _knew_layers(prepared):
                return prepared
        return self._scorer.decide(pod, offered, now_s)

    def prepare_next(self, booked: Decision, offered: Sequence[str], now_s: float) -> None:
        """Only while calls come in the queue's order and offer the same nodes, or the work would be lost."""
        offer = booked.situation.view.feasible
        foreseeable = booked.pod.uid == next(iter(self._waiting), None) and offer is self._last_offer
        self._last_offer = offer
        self.remove(booked.pod.uid)
        # A guess at a tie's winner or at an image's layers may be put right before the next call.
        settled = not self._bindings.awaited and _knew_layers(booked)
        if foreseeable and settled and len(self._waiting) >= LONG_QUEUE_PODS:
            following = next(iter(self._waiting.values()))
            self._prepared, self._prepared_at_s = self._scorer.decide(following, offered, now_s), now_s


def _knew_layers(decision: Decision) -> bool:
    return GUESSED.isdisjoint(decision.situation.sources)
