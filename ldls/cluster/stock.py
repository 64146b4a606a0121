"""Which nodes hold which layers and image records."""

from array import array
from collections import deque
from collections.abc import Iterable, Set

from ldls.cluster.columns import Holders

# A node with no agent may never report an image, since its status lists only the largest 50.
ARRIVAL_MEMORY_S = 600.0


class Stock:
    def __init__(self) -> None:
        self.blobs = Holders()
        self._reported = Holders()
        self._arrived = Holders()  # seen in use by a pod, ahead of the node's next report
        self._reports: dict[int, tuple[array[int], array[int]]] = {}
        self._arrivals: dict[int, dict[int, float]] = {}  # column -> key -> when
        self._arrival_order: deque[tuple[float, int]] = deque()

    def holders(self, key: int) -> int:
        return self._reported.of(key) | self._arrived.of(key)

    def report(self, column: int, keys: Set[int], blobs: Set[int] = frozenset()) -> Set[int]:
        """Replace all that a node is said to hold. Returns the keys that are new."""
        old_keys, old_blobs = map(set, self._reports.pop(column, ((), ())))
        if keys or blobs:
            self._reports[column] = array("Q", keys), array("Q", blobs)
        self.blobs.remove(old_blobs - blobs, column)
        self.blobs.add(blobs - old_blobs, column)
        self._reported.remove(old_keys - keys, column)
        self._reported.add(added := keys - old_keys, column)
        return added

    def arrive(self, column: int, keys: Iterable[int], now_s: float) -> None:
        if unreported := [key for key in keys if not self._reported.of(key) >> column & 1]:
            self._arrived.add(unreported, column)
            self._arrivals.setdefault(column, {}).update(dict.fromkeys(unreported, now_s))
            self._arrival_order.append((now_s, column))

    def forget_arrivals(self, column: int, until_s: float) -> None:
        arrivals = self._arrivals.pop(column, {})
        self._arrived.remove([key for key, at_s in arrivals.items() if at_s <= until_s], column)
        if later := {key: at_s for key, at_s in arrivals.items() if at_s > until_s}:
            self._arrivals[column] = later

    def expire(self, now_s: float) -> None:
        while self._arrival_order and self._arrival_order[0][0] < now_s - ARRIVAL_MEMORY_S:
            at_s, column = self._arrival_order.popleft()
            self.forget_arrivals(column, at_s)
