"""When a node may write. Every write stays in etcd until it is compacted, so the fleet has a budget.

Each node has one turn in each period, at a phase of its own. The fleet's writes are therefore spread evenly
even when every node changes at once, as in a rollout or after an API server outage.
"""

import math
from dataclasses import dataclass, replace

from ldls.formats.inventory import Inventory

FLEET_WRITES_PER_S = 20
MIN_PERIOD_S = 0.25
USUAL_IMAGES = 200  # a larger inventory gets fewer turns, in proportion
MIN_HEARTBEAT_S, MAX_HEARTBEAT_S = 20.0, 86_400.0
HEARTBEAT_PERIODS = 4
DISK_NEWS_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Pace:
    nodes: int
    images: int
    phase: float  # from 0 to 1

    @property
    def period_s(self) -> float:
        period_s = self.nodes / FLEET_WRITES_PER_S * max(self.images / USUAL_IMAGES, 1)
        return min(max(period_s, MIN_PERIOD_S), MAX_HEARTBEAT_S / HEARTBEAT_PERIODS)

    @property
    def heartbeat_s(self) -> float:
        return max(self.period_s * HEARTBEAT_PERIODS, MIN_HEARTBEAT_S)

    def next_turn_s(self, now_s: float) -> float:
        return (math.floor(now_s / self.period_s - self.phase) + 1 + self.phase) * self.period_s


def is_news(new: Inventory, published: Inventory | None) -> bool:
    """Free space drifts all the time. A small drift waits for the heartbeat."""
    if published is None:
        return True
    drift_bytes = abs(new.disk_free_bytes - published.disk_free_bytes)
    if drift_bytes > DISK_NEWS_SHARE * new.disk_bytes:
        return True
    return replace(new, disk_free_bytes=published.disk_free_bytes) != published
