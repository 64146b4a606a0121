"""How full each node is, and how many siblings of a pod it has."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ldls.cluster.columns import widened
from ldls.cluster.objects import Pod
from ldls.cluster.recent import Recent
from ldls.scoring.view import Bools, Floats

DEFAULT_POD_CAP = 110
MAX_RESOURCES = 64
_DENSE_GROUPS = 128
_ALLOCATABLE, _FREE = 0, 1


class Load:
    def __init__(self) -> None:
        self._rows = {"pods": 0}
        # Amounts are whole numbers, so adding and removing pods leaves no rounding behind.
        self._used = np.zeros((1, 0))  # [resource, node]
        self._room = np.zeros((1, 2, 0))  # [resource, allocatable or free, node]
        self._groups: dict[frozenset[int], Counter[int]] = {}
        # The same counts as arrays, for the crowds that were asked about last.
        self._dense: Recent[frozenset[int], Floats] = Recent(_DENSE_GROUPS)

    def grow(self, width: int) -> None:
        self._room = widened(self._room, width)
        self._used = widened(self._used, width)
        self._dense.clear()

    def set_allocatable(self, column: int, allocatable: Mapping[str, float]) -> None:
        """A node that does not say what it has is taken to be empty and to fit its pod cap."""
        self._room[:, _ALLOCATABLE, column] = np.inf
        for resource, amount in {"pods": DEFAULT_POD_CAP, **allocatable}.items():
            if (row := self._row(resource)) is not None:
                self._room[row, _ALLOCATABLE, column] = amount
        self._refresh(column)

    def count(self, pod: Pod, column: int, change: int) -> None:
        """Add a pod to a node (+1) or take it off (-1)."""
        self._used[0, column] += change
        for resource, amount in pod.requests:
            if row := self._row(resource):
                self._used[row, column] += change * amount
        self._refresh(column)
        crowd = pod.crowd
        group = self._groups.get(crowd) or self._groups.setdefault(crowd, Counter())
        group[column] += change
        if not group[column]:
            group.pop(column)
        if not group:
            del self._groups[crowd]
        if (dense := self._dense.get(crowd)) is not None:
            dense[0, column] += change

    def is_empty(self, column: int) -> bool:
        return not self._used[0, column]

    def slots(self, pod: Pod, feasible: Bools) -> tuple[Floats, Floats]:
        """How many such pods fit each node when empty, and now. A feasible node always fits one."""
        fit = self._room[0]
        for resource, amount in pod.requests:
            if amount and (row := self._rows.get(resource)):
                fit = np.minimum(fit, self._room[row] / amount)
        whole = np.floor(fit).astype(np.float32)
        return np.maximum(whole[:_FREE], 1), np.maximum(whole[_FREE:], feasible)

    def siblings(self, pod: Pod) -> Floats:
        crowd = pod.crowd
        dense = self._dense.get(crowd)
        if dense is None:
            dense = np.zeros((1, self._used.shape[1]), np.float32)
            if group := self._groups.get(crowd):
                dense.put(list(group), list(group.values()))
        self._dense.put(crowd, dense)
        return dense.copy()

    def _refresh(self, column: int) -> None:
        self._room[:, _FREE, column] = self._room[:, _ALLOCATABLE, column] - self._used[:, column]

    def _row(self, resource: str) -> int | None:
        if resource not in self._rows and len(self._rows) < MAX_RESOURCES:
            self._rows[resource] = len(self._rows)
            self._room = np.pad(self._room, ((0, 1), (0, 0), (0, 0)), constant_values=np.inf)
            self._used = np.pad(self._used, ((0, 1), (0, 0)))
        return self._rows.get(resource)
