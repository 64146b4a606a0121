"""One node's pulls: queued or side by side, each fetching its missing layers base first."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from sim.physics.clock import Clock
from sim.physics.store import Image


@dataclass(slots=True)
class Pull:
    image: Image
    pods: list[int]  # waiting for it


@dataclass(slots=True)
class _Fetch:
    left_s: float  # with the node to itself
    pulls: list[Pull] = field(default_factory=list)


@dataclass
class Puller:
    clock: Clock
    parallel: bool
    overhead_s: float
    held_rows: set[int]
    begin_fetch: Callable[[int, Pull], float]  # returns the seconds that the row takes alone
    fetched: Callable[[int], None]
    pulled: Callable[[Pull], None]

    def __post_init__(self) -> None:
        self._queue: deque[Pull] = deque()  # serial pulls, the running one first
        self._fetches: dict[int, _Fetch] = {}
        self._as_of_s = 0.0
        self._plan = 0  # a new fetch slows the others, which voids the event for the next finish

    def request(self, pull: Pull) -> None:
        if not self.parallel:
            self._queue.append(pull)
        if len(self._queue) <= 1:
            self._begin(pull)

    def _begin(self, pull: Pull) -> None:
        self.clock.at(self.clock.now_s + self.overhead_s, self._proceed, pull)

    def _proceed(self, pull: Pull) -> None:
        for row in pull.image:
            if row not in self.held_rows:
                if row not in self._fetches:  # or else another pull has it: containerd locks each chain ID
                    self._catch_up()
                    self._fetches[row] = _Fetch(self.begin_fetch(row, pull))
                    self._replan()
                self._fetches[row].pulls.append(pull)
                return
        if not self.parallel:
            self._queue.popleft()
            if self._queue:
                self._begin(self._queue[0])
        self.pulled(pull)

    def _catch_up(self) -> None:
        for fetch in self._fetches.values():
            fetch.left_s -= (self.clock.now_s - self._as_of_s) / len(self._fetches)
        self._as_of_s = self.clock.now_s

    def _replan(self) -> None:
        self._plan += 1
        if fetches := self._fetches:
            row = min(fetches, key=lambda row: fetches[row].left_s)
            done_s = self.clock.now_s + max(fetches[row].left_s, 0.0) * len(fetches)
            self.clock.at(done_s, self._finish, (self._plan, row))

    def _finish(self, planned: tuple[int, int]) -> None:
        plan, row = planned
        if plan != self._plan:
            return
        self._catch_up()
        fetch = self._fetches.pop(row)
        self._replan()
        self.fetched(row)
        for pull in fetch.pulls:
            self._proceed(pull)
