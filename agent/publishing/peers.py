"""Which layers other nodes hold, for telling a peer-to-peer mirror's speed from the registry's."""

import logging
import math
import time
from collections.abc import Callable, Set
from concurrent.futures import Future, ThreadPoolExecutor

from agent.problems import Problem
from agent.publishing.api import Api, ApiError

# A lookup reads every inventory, and every node makes them, so they are rationed by the fleet's size squared.
FLEET_READS_PER_S = 200
WAIT_S = 1.0

log = logging.getLogger(__name__)


class Peers:
    def __init__(self, api: Api, fleet_size: Callable[[], int], phase: float) -> None:
        self._api = api
        self._fleet_size = fleet_size
        self._phase = phase
        self._started_at_s = time.monotonic()
        self._looked_at_s = -math.inf
        self._worker = ThreadPoolExecutor(1, "peers")
        self._problem = Problem(log, "cannot read other nodes' inventories")

    def look_up(self) -> Callable[[], Set[int] | None]:
        """A PeerLookup. Downloads that begin when the ration is spent teach nothing."""
        now_s, period_s = time.monotonic(), self._fleet_size() ** 2 / FLEET_READS_PER_S
        if now_s < max(self._looked_at_s + period_s, self._started_at_s + self._phase * period_s):
            return lambda: None
        self._looked_at_s = now_s
        future = self._worker.submit(self._held_elsewhere)
        return lambda: _result(future)

    def _held_elsewhere(self) -> Set[int] | None:
        try:
            others = self._api.other_inventories()
            held = {layer.blob for other in others for image in other.images for layer in image.layers}
        except ApiError as error:
            self._problem.report(error)
            return None
        self._problem.clear()
        return held


def _result(future: Future[Set[int] | None]) -> Set[int] | None:
    try:
        return future.result(WAIT_S)
    except TimeoutError:
        return None
