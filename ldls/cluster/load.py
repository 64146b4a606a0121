"""How full each node is, and how many pods of the same images it has."""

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


class Load:
    def __init__(self) -> None:
        self._rows = {"pods": 0}
        # [resource, node]. Amounts are whole numbers, so adding and removing pods leaves no rounding behind.
        self._allocatable = np.zeros((1, 0))
        self._used = np.zeros((1, 0))
        self._groups: dict[frozenset[int], Counter[int]] = {}
        # The same counts as arrays, for the images that were asked about last.
        self._dense: Recent[frozenset[int], Floats] = Recent(_DENSE_GROUPS)

    def grow(self, width: int) -> None:
        self._allocatable = widened(self._allocatable, width)
        self._used = widened(self._used, width)
        self._dense.clear()

    def set_allocatable(self, column: int, allocatable: Mapping[str, float]) -> None:
        """A node that does not say what it has is taken to be empty and to fit its pod cap."""
        self._allocatable[:, column] = np.inf
        for resource, amount in {"pods": DEFAULT_POD_CAP, **allocatable}.items():
            if (row := self._row(resource)) is not None:
                self._allocatable[row, column] = amount

    def count(self, pod: Pod, column: int, change: int) -> None:
        """Add a pod to a node (+1) or take it off (-1)."""
        self._used[0, column] += change
        for resource, amount in pod.requests:
            if row := self._row(resource):
                self._used[row, column] += change * amount
        records = pod.records
        group = self._groups.get(records) or self._groups.setdefault(records, Counter())
        group[column] += change
        if not group[column]:
            group.pop(column)
        if not group:
            del self._groups[records]
        if (dense := self._dense.get(records)) is not None:
            dense[0, column] += change

    def is_empty(self, column: int) -> bool:
        return not self._used[0, column]

    def slots(self, pod: Pod, feasible: Bools) -> tuple[Floats, Floats]:
        """How many such pods fit each node when empty, and now. A feasible node always fits one."""
        allocatable, used = self._allocatable, self._used
        slots = allocatable[:1]
        free = slots - used[:1]
        for resource, amount in pod.requests:
            if amount and (row := self._rows.get(resource)):
                slots = np.minimum(slots, allocatable[row] / amount)
                free = np.minimum(free, (allocatable[row] - used[row]) / amount)
        return (
            np.maximum(np.floor(slots), 1, dtype=np.float32),
            np.maximum(np.floor(free), feasible, dtype=np.float32),
        )

    def siblings(self, pod: Pod) -> Floats:
        records = pod.records
        dense = self._dense.get(records)
        if dense is None:
            dense = np.zeros((1, self._used.shape[1]), np.float32)
            if group := self._groups.get(records):
                dense[0, list(group)] = list(group.values())
        self._dense.put(records, dense)
        return dense.copy()

    def _row(self, resource: str) -> int | None:
        if resource not in self._rows and len(self._rows) < MAX_RESOURCES:
            self._rows[resource] = len(self._rows)
            self._allocatable = np.pad(self._allocatable, ((0, 1), (0, 0)), constant_values=np.inf)
            self._used = np.pad(self._used, ((0, 1), (0, 0)))
        return self._rows.get(resource)
