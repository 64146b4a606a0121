"""Writes the latest inventory at the node's turns. A slow API server holds up nothing else."""

import logging
import math
import threading
import time
from dataclasses import replace

from agent.problems import Problem
from agent.publishing.api import Api, ApiError
from agent.publishing.pacing import Pace, is_news
from ldls.formats.inventory import Inventory

RECOUNT_HEARTBEATS = 6
RETRY_S = 1.0

log = logging.getLogger(__name__)


class Publisher:
    """`step` holds the decisions and takes the time as an argument; `run` calls it when it asks."""

    def __init__(self, api: Api, phase: float) -> None:
        self.pace = Pace(nodes=1, images=0, phase=phase)
        self._api = api
        self._latest: Inventory | None = None
        self._published: Inventory | None = None
        self._turn_s: float | None = None
        self._heartbeat_due_s = self._recount_due_s = -math.inf
        self._offered = threading.Event()
        self._problem = Problem(log, "cannot publish")

    def offer(self, inventory: Inventory | None) -> None:
        """None stops the heartbeat, so that an inventory that cannot be checked goes stale."""
        self._latest = inventory
        self._offered.set()

    def run(self) -> None:
        while True:
            self._offered.clear()
            again_s = self.step(time.monotonic())
            self._offered.wait(None if again_s is None else max(again_s - time.monotonic(), 0))

    def step(self, now_s: float) -> float | None:
        """Write if it is time. Returns when to call again, or None if only an offer can change anything."""
        latest = self._latest
        if latest is None:
            self._turn_s = None
            return None
        if now_s < self._heartbeat_due_s and not is_news(latest, self._published):
            self._turn_s = None
            return self._heartbeat_due_s
        if self._turn_s is not None and now_s < self._turn_s:
            return self._turn_s
        try:
            if now_s >= self._recount_due_s:
                self.pace = replace(self.pace, nodes=self._api.fleet_size())
                self._recount_due_s = now_s + RECOUNT_HEARTBEATS * self.pace.heartbeat_s
            self.pace = replace(self.pace, images=len(latest.images))
            if self._turn_s is not None:
                self._write(latest, now_s)
        except ApiError as error:
            self._problem.report(error)
            self._published = None  # a write that timed out may have landed
            self._turn_s = self.pace.next_turn_s(now_s + RETRY_S)
        else:
            # The margin keeps rounding from giving the same turn twice.
            self._turn_s = self.pace.next_turn_s(now_s + 1e-6)
        return self._turn_s

    def _write(self, latest: Inventory, now_s: float) -> None:
        self._api.write(replace(latest, written_at_s=time.time(), heartbeat_s=self.pace.heartbeat_s))
        self._problem.clear()
        self._published = latest
        # Early enough that the turn after it still keeps the promise.
        self._heartbeat_due_s = (
            now_s + (self.pace.heartbeat_s // self.pace.period_s - 0.5) * self.pace.period_s
        )
