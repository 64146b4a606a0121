"""Running means of the work that finished pods did."""

from collections.abc import Hashable, Iterable

from ldls.cluster.recent import Recent

LEAST_NEW_WEIGHT = 0.1  # a plain mean at first; later, one that follows a change
REMEMBERED = 20_000
_ANY_POD = object()


class RunTimes:
    def __init__(self) -> None:
        self._means: Recent[Hashable, tuple[float, int]] = Recent(REMEMBERED)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._means

    def observe(self, keys: Iterable[Hashable], gcycles: float) -> None:
        """Count a finished pod under each thing that it shares with later ones: owner, images."""
        for key in (*keys, _ANY_POD):
            mean, runs = self._means.get(key, (0.0, 0))
            self._means.put(key, (mean + (gcycles - mean) * max(1 / (runs + 1), LEAST_NEW_WEIGHT), runs + 1))

    def expected_gcycles(self, keys: Iterable[Hashable]) -> float:
        """The mean for the first key that has one, or else for all pods, or else 0."""
        for key in (*keys, _ANY_POD):
            if known := self._means.get(key):
                return known[0]
        return 0.0
