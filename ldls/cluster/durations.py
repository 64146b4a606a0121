"""How much work a pod is likely to be, from earlier pods of the same owner or the same images."""

from ldls.cluster.objects import Pod
from ldls.cluster.recent import Recent

NEW_RUN_WEIGHT = 0.3
_REMEMBERED = 20_000


class Durations:
    def __init__(self) -> None:
        self._gcycles: Recent[str | frozenset[int], float] = Recent(_REMEMBERED)

    def observe(self, pod: Pod, cpu_ghz: float, *, seen_running: bool) -> None:
        """Learn from a pod that succeeded. One not seen running may be a repeat, so it only fills gaps."""
        if pod.ran_s is None:
            return
        gcycles = pod.ran_s * cpu_ghz
        for key in (pod.owner, pod.records):
            if key and (seen_running or key not in self._gcycles):
                mean = self._gcycles.get(key, gcycles)
                self._gcycles.put(key, mean + NEW_RUN_WEIGHT * (gcycles - mean))

    def expected_gcycles(self, pod: Pod, median_cpu_ghz: float) -> float:
        if pod.labelled_run_s is not None:
            return pod.labelled_run_s * median_cpu_ghz
        if pod.service:
            return 0.0
        return self._gcycles.get(pod.owner) or self._gcycles.get(pod.records, 0.0)
