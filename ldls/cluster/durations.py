"""How much work a pod is likely to be, from earlier pods of the same owner or the same images."""

from collections.abc import Hashable

from ldls.cluster.objects import Pod
from ldls.cluster.run_times import RunTimes


class Durations:
    def __init__(self) -> None:
        self._means = RunTimes()

    def observe(self, pod: Pod, cpu_ghz: float, *, seen_running: bool) -> None:
        """Learn from a pod that succeeded. One not seen running may be a repeat, so it only fills gaps."""
        keys = [key for key in _keys(pod) if seen_running or key not in self._means]
        if keys and pod.ran_s is not None:
            self._means.observe(keys, pod.ran_s * cpu_ghz)

    def expected_gcycles(self, pod: Pod, median_cpu_ghz: float) -> float:
        if pod.labelled_run_s is not None:
            return pod.labelled_run_s * median_cpu_ghz
        return 0.0 if pod.service else self._means.expected_gcycles(_keys(pod))


def _keys(pod: Pod) -> tuple[Hashable, ...]:
    return (pod.owner, pod.records) if pod.owner else (pod.records,)
