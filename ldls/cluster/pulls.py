"""When the pulls booked on one node should finish."""

from collections.abc import Hashable
from itertools import accumulate
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class PullQueue(Generic[Key]):
    """Estimated progress of a node's pulls. A pull stays until it is removed, however overdue."""

    def __init__(self, *, parallel: bool) -> None:
        self.parallel = parallel
        self._left_s: dict[Key, float] = {}
        self._as_of_s = 0.0

    def __len__(self) -> int:
        return len(self._left_s)

    def __contains__(self, key: Key) -> bool:
        return key in self._left_s

    def add(self, key: Key, pull_s: float, now_s: float) -> None:
        """Book a pull that would take `pull_s` with the node to itself."""
        self._advance(now_s)
        self._left_s[key] = pull_s

    def remove(self, key: Key, now_s: float) -> None:
        self._advance(now_s)
        del self._left_s[key]

    def done_at_s(self) -> dict[Key, float]:
        """Each pull's finish time. The latest is when the node's link falls idle (Eq. 17)."""
        left_s = self._left_s
        if not self.parallel:
            ends_s = accumulate(left_s.values())
            return {key: self._as_of_s + end_s for key, end_s in zip(left_s, ends_s, strict=True)}
        done_at_s = {}
        finished_s = self._as_of_s
        for rank, key in enumerate(sorted(left_s, key=left_s.__getitem__)):
            done_at_s[key] = finished_s + left_s[key] * (len(left_s) - rank)
            finished_s += left_s[key]
        return done_at_s

    def _advance(self, now_s: float) -> None:
        elapsed_s, self._as_of_s = max(now_s - self._as_of_s, 0.0), now_s
        moving = list(self._left_s)[: None if self.parallel else 1]
        for key in moving:
            self._left_s[key] = max(self._left_s[key] - elapsed_s / len(moving), 0.0)
