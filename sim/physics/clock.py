"""Simulated time."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any, TypeVar

T = TypeVar("T")


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._events: list[tuple[float, int, Callable[[Any], None], Any]] = []
        self._scheduled = 0

    def at(self, time_s: float, action: Callable[[T], None], argument: T) -> None:
        self._scheduled += 1
        heappush(self._events, (time_s, self._scheduled, action, argument))

    def run_until(self, time_s: float) -> None:
        events = self._events
        while events and events[0][0] <= time_s:
            self.now_s, _, action, argument = heappop(events)
            action(argument)
        if time_s > self.now_s:
            self.now_s = time_s

    def run_next(self) -> bool:
        """Run the next event, if there is one."""
        if not self._events:
            return False
        self.run_until(self._events[0][0])
        return True
