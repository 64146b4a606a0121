"""Where each unfinished pod is, or is expected to be, and the pulls that this implies."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from ldls.cluster.images import ImageIndex
from ldls.cluster.ledger import Ledger, Need
from ldls.cluster.load import Load
from ldls.cluster.nodes import NodeTable
from ldls.cluster.objects import ImageUse, Pod
from ldls.cluster.rows import rows_of
from ldls.cluster.stock import Stock

PROVISIONAL_S = 10.0  # a binding shows in the watch within milliseconds, unless it failed


class Placement(NamedTuple):
    pod: Pod
    column: int


class Placements:
    def __init__(
        self, nodes: NodeTable, images: ImageIndex, stock: Stock, ledger: Ledger, load: Load
    ) -> None:
        self.by_uid: dict[str, Placement] = {}
        self.provisional: OrderedDict[str, float] = OrderedDict()  # when each lapses, soonest first
        self._nodes, self._images, self._stock, self._ledger, self._load = nodes, images, stock, ledger, load

    def expect(self, pod: Pod, column: int, now_s: float) -> None:
        """Count a pod on the node that it will probably be bound to, since the next pod may come first."""
        if pod.uid in self.provisional or pod.uid not in self.by_uid:
            self.put(pod, column, now_s)
            self.provisional[pod.uid] = now_s + PROVISIONAL_S

    def put(self, pod: Pod, column: int, now_s: float) -> None:
        old = self.by_uid.get(pod.uid)
        if old and (old.column, old.pod.crowd, old.pod.requests) != (column, pod.crowd, pod.requests):
            self._load.count(old.pod, old.column, -1)
            self._load.count(pod, column, +1)
        elif not old:
            self._load.count(pod, column, +1)
        self.by_uid[pod.uid] = Placement(pod, column)
        self.provisional.pop(pod.uid, None)
        if old:
            self._note_arrivals(old.pod, pod, column, now_s)
        # A pod that was written off stays so until it makes progress.
        if not old or old.column != column or old.pod.awaited != pod.awaited:
            self._ledger.release(pod.uid, now_s)
            self._book(pod, column, now_s)

    def finish(self, pod: Pod, column: int, now_s: float) -> Placement | None:
        if old := self.by_uid.get(pod.uid):
            self._note_arrivals(old.pod, pod, column, now_s)
        return self.remove(pod.uid, now_s)

    def remove(self, uid: str, now_s: float) -> Placement | None:
        old = self.by_uid.pop(uid, None)
        if old:
            self.provisional.pop(uid, None)
            self._ledger.release(uid, now_s)
            self._load.count(old.pod, old.column, -1)
        return old

    def lapsed(self, now_s: float) -> str | None:
        """A pod whose binding never showed, if there is one."""
        uid = next(iter(self.provisional), None)
        return uid if uid is not None and self.provisional[uid] < now_s else None

    def rebook(self, record: int, now_s: float) -> None:
        """Price an image's pulls again, now that its layers are better known."""
        for uid in self._ledger.waiting_for(record):
            self._book(*self.by_uid[uid], now_s)

    def _note_arrivals(self, before: Pod, pod: Pod, column: int, now_s: float) -> None:
        """A started container proves that its image is there, however late the inventory is."""
        if arrived := [image for image in pod.pulled if image not in before.pulled]:
            keys = self._needs(arrived, column).keys()
            self._stock.arrive(column, keys, now_s)
            self._ledger.arrived(column, keys, now_s)

    def _book(self, pod: Pod, column: int, now_s: float) -> None:
        if (awaited := pod.awaited) and column in self._nodes.nodes:
            always_pulls = sum(image.always for image in awaited)
            parallel = bool(self._nodes.parallel[0, column])
            needs = self._needs(awaited, column)
            self._ledger.book(pod.uid, column, needs, always_pulls, parallel=parallel, now_s=now_s)

    def _needs(self, images: Sequence[ImageUse], column: int) -> dict[int, Need]:
        """What the node does not hold, with the time of each part as `estimate` reckons it."""
        nodes, bit = self._nodes, 1 << column
        scopes = dict.fromkeys(nodes.platforms, 0) | {nodes.platform(column): bit}
        rows, _ = rows_of(images, scopes, self._images, self._stock, booked=lambda key: 0)
        link, peer, unpack, _ = (speeds.item(0, column) for speeds in nodes.speeds())
        needs = {}
        for key, row in rows.items():
            if row.absent:
                elsewhere = (self._stock.holders(key) | self._ledger.booked.of(key)) & nodes.alive_mask & ~bit
                download_s = 0 if row.has_blob & bit else row.size_bytes / (peer if elsewhere else link)
                needs[key] = Need(row.size_bytes, download_s + row.size_bytes / unpack, row.is_record)
        return needs
