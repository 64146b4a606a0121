"""The booking ledger: layers that are on their way to a node, and when they should arrive."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ldls.cluster.columns import Holders, widened
from ldls.cluster.pulls import PullQueue
from ldls.scoring.estimate import PULL_OVERHEAD_S
from ldls.scoring.view import Floats

# A pull is written off after this many times its estimate, and this long on top.
PATIENCE_FACTOR = 4
PATIENCE_S = 90.0


class Need(NamedTuple):
    """A layer or image record that a pod's node lacks."""

    size_bytes: int
    transfer_s: float
    is_record: bool


@dataclass(slots=True)
class _Booking:
    uid: str
    column: int
    slot: int  # its place in the ledger's arrays
    needs: dict[int, Need]
    always_pulls: int
    booked_at_s: float
    brings: set[int] = field(default_factory=set)  # the needs that no other pod there was already pulling


class Ledger:
    """Each key that a node's pods need is brought by exactly one of them. Arrays are [1, node]."""

    def __init__(self) -> None:
        self.booked = Holders()
        self.pulls: Floats = np.zeros((1, 0), np.float32)
        self.booked_bytes: Floats = np.zeros((1, 0), np.float32)
        self._idle_at_s = np.zeros((1, 0))
        self._bookings: dict[str, _Booking] = {}
        self._on_node: dict[int, dict[str, _Booking]] = {}
        self._queues: dict[int, PullQueue[str]] = {}
        # Bookings are also slots in arrays, so that a Job booked on every node costs a view no Python loop.
        self._bringers: dict[int, set[int]] = {}
        self._slot_uids: dict[int, str] = {}
        self._free_slots: list[int] = []
        self._slot_column = np.zeros(0, np.int64)
        self._slot_done_at_s = np.zeros(0)
        self._slot_deadline_s = np.zeros(0)

    def __len__(self) -> int:
        return len(self._bookings)

    def __contains__(self, uid: str) -> bool:
        return uid in self._bookings

    def grow(self, width: int) -> None:
        self.pulls = widened(self.pulls, width)
        self.booked_bytes = widened(self.booked_bytes, width)
        self._idle_at_s = widened(self._idle_at_s, width, -np.inf)

    def queue_s(self, now_s: float) -> Floats:
        return np.maximum(self._idle_at_s - now_s, 0, dtype=np.float32)

    def wait_s(self, keys: Iterable[int], now_s: float) -> Floats:
        """How long until the last of these keys that is booked on each node has arrived there."""
        wait_s = np.zeros(self.pulls.shape, np.float32)
        if groups := [self._bringers[key] for key in keys if key in self._bringers]:
            union = set[int]().union(*groups)
            slots = np.fromiter(union, np.int64, len(union))
            left_s = (self._slot_done_at_s[slots] - now_s).astype(np.float32)
            np.maximum.at(wait_s[0], self._slot_column[slots], left_s)
        return wait_s

    def waiting_for(self, key: int) -> list[str]:
        """The pods that need a key, on every node."""
        columns = {int(self._slot_column[slot]) for slot in self._bringers.get(key, ())}
        return [uid for c in columns for uid, booking in self._on_node[c].items() if key in booking.needs]

    def book(
        self,
        uid: str,
        column: int,
        needs: dict[int, Need],
        always_pulls: int,
        *,
        parallel: bool,
        now_s: float,
    ) -> None:
        """Book a pod's pulls. Booked again on the same node, it keeps its place in the queue."""
        booking = self._bookings.get(uid)
        if booking and booking.column == column and booking.needs.keys() == needs.keys():
            return
        if not (needs or always_pulls) or (booking and booking.column != column):
            self.release(uid, now_s)
            booking = None
        if not (needs or always_pulls):
            return
        if booking is None:
            booking = _Booking(uid, column, self._take_slot(uid, column), needs, always_pulls, now_s)
            self._bookings[uid] = self._on_node.setdefault(column, {})[uid] = booking
            self._queues.setdefault(column, PullQueue(parallel=parallel)).parallel = parallel
        dropped = booking.brings - needs.keys()
        self._stop_bringing(booking, dropped)
        booking.needs, booking.always_pulls = needs, always_pulls
        self._take_on(booking, now_s)
        self._hand_over(column, dropped, now_s)
        self._refresh(column, now_s)

    def release(self, uid: str, now_s: float) -> None:
        """Drop a pod's booking. Other pods on its node take over the layers that they still need."""
        if booking := self._bookings.get(uid):
            self._hand_over(booking.column, self._drop(booking, now_s), now_s)
            self._refresh(booking.column, now_s)

    def arrived(self, column: int, keys: Set[int], now_s: float) -> None:
        """These keys are on the node now, which ends the bookings that waited for nothing else."""
        touched = [b for b in self._on_node.get(column, {}).values() if not b.needs.keys().isdisjoint(keys)]
        for booking in touched:
            self._stop_bringing(booking, booking.brings & keys)
            booking.needs = {key: need for key, need in booking.needs.items() if key not in keys}
            if not (booking.needs or booking.always_pulls):
                self._drop(booking, now_s)
        if touched:
            self._refresh(column, now_s)

    def clear(self, column: int, now_s: float) -> None:
        for booking in list(self._on_node.get(column, {}).values()):
            self._drop(booking, now_s)
        self._refresh(column, now_s)

    def overdue(self, now_s: float) -> list[str]:
        return [self._slot_uids[slot] for slot in np.flatnonzero(self._slot_deadline_s < now_s).tolist()]

    def write_off(self, uid: str, now_s: float) -> None:
        """Give up on a pull that hangs, and on the pods beside it that wait for the same image."""
        if booking := self._bookings.get(uid):
            records = {key for key in booking.brings if booking.needs[key].is_record}
            dropped: set[int] = set()
            for other in list(self._on_node[booking.column].values()):
                if other is booking or not records.isdisjoint(other.needs):
                    dropped |= self._drop(other, now_s)
            self._hand_over(booking.column, dropped, now_s)
            self._refresh(booking.column, now_s)

    def _take_slot(self, uid: str, column: int) -> int:
        if not self._free_slots:
            size = len(self._slot_column)
            self._free_slots += range(size, 2 * size + 1)
            self._slot_column = widened(self._slot_column, 2 * size + 1)
            self._slot_done_at_s = widened(self._slot_done_at_s, 2 * size + 1)
            self._slot_deadline_s = widened(self._slot_deadline_s, 2 * size + 1, np.inf)
        slot = self._free_slots.pop()
        self._slot_uids[slot] = uid
        self._slot_column[slot] = column
        return slot

    def _take_on(self, booking: _Booking, now_s: float) -> None:
        """Have a booking bring each of its needs that is not booked yet, and queue it for that long."""
        column = booking.column
        taken = [key for key in booking.needs if not self.booked.of(key) >> column & 1]
        self.booked.add(taken, column)
        booking.brings.update(taken)
        for key in taken:
            self._bringers.setdefault(key, set()).add(booking.slot)
        if booking.brings or booking.always_pulls:
            brought = [booking.needs[key] for key in booking.brings]
            pulls = max(sum(need.is_record for need in brought), booking.always_pulls)
            pull_s = sum(need.transfer_s for need in brought) + PULL_OVERHEAD_S * pulls
            self._queues[column].add(booking.uid, pull_s, now_s)
            self._slot_done_at_s[booking.slot] = np.inf
        elif booking.uid in self._queues[column]:
            self._queues[column].remove(booking.uid, now_s)
            self._slot_deadline_s[booking.slot] = np.inf

    def _hand_over(self, column: int, keys: set[int], now_s: float) -> None:
        for booking in self._on_node[column].values():
            if not keys.isdisjoint(booking.needs):
                self._take_on(booking, now_s)
                keys = keys - booking.brings

    def _stop_bringing(self, booking: _Booking, keys: set[int]) -> None:
        self.booked.remove(keys, booking.column)
        booking.brings = booking.brings - keys
        for key in keys:
            self._bringers[key].remove(booking.slot)
            if not self._bringers[key]:
                del self._bringers[key]

    def _drop(self, booking: _Booking, now_s: float) -> set[int]:
        """Returns the keys that it was bringing. The caller refreshes the node."""
        self._stop_bringing(booking, dropped := booking.brings)
        if booking.uid in self._queues[booking.column]:
            self._queues[booking.column].remove(booking.uid, now_s)
        del self._bookings[booking.uid], self._on_node[booking.column][booking.uid]
        del self._slot_uids[booking.slot]
        self._slot_deadline_s[booking.slot] = np.inf
        self._free_slots.append(booking.slot)
        return dropped

    def _refresh(self, column: int, now_s: float) -> None:
        bookings = self._on_node.get(column)
        if not bookings:
            self._on_node.pop(column, None)
            self._queues.pop(column, None)
            self.pulls[0, column] = self.booked_bytes[0, column] = 0
            self._idle_at_s[0, column] = -np.inf
            return
        done_at_s = self._queues[column].done_at_s()
        booked_bytes = 0
        for uid, at_s in done_at_s.items():
            booking = bookings[uid]
            booked_bytes += sum([booking.needs[key].size_bytes for key in booking.brings])
            # Other pulls can delay this one. Once it is overdue, nothing may put off its deadline.
            if self._slot_done_at_s[booking.slot] > now_s:
                estimate_s = at_s - booking.booked_at_s
                deadline_s = booking.booked_at_s + PATIENCE_FACTOR * estimate_s + PATIENCE_S
                self._slot_deadline_s[booking.slot] = deadline_s
            self._slot_done_at_s[booking.slot] = at_s
        self.pulls[0, column] = len(done_at_s)
        self.booked_bytes[0, column] = booked_bytes
        self._idle_at_s[0, column] = max(done_at_s.values(), default=-np.inf)
