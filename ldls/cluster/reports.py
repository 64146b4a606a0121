"""Whose word is taken for what a node holds: its agent's while that is fresh, else its status's."""

from dataclasses import dataclass
from itertools import chain

from ldls.cluster.columns import columns_of
from ldls.cluster.images import ImageIndex, Listing
from ldls.cluster.ledger import Ledger
from ldls.cluster.nodes import NodeTable
from ldls.cluster.stock import Stock
from ldls.formats.inventory import Inventory

STALE_AFTER_HEARTBEATS = 2.5
MIN_STALE_AFTER_S = 50.0
# An inventory may have been read this long before it reached us, and so miss a pull that a pod has shown.
REPORT_LAG_S = 10.0


@dataclass(slots=True)
class Report:
    listings: list[Listing]
    written_at_s: float  # on our clock
    fresh_until_s: float
    state: str  # "fresh", "stale" or "corrupt"


class Reports:
    def __init__(self, nodes: NodeTable, images: ImageIndex, stock: Stock, ledger: Ledger) -> None:
        self.by_column: dict[int, Report] = {}
        self._nodes, self._images, self._stock, self._ledger = nodes, images, stock, ledger
        self._fresh_mask = 0

    def put(self, column: int, inventory: Inventory, now_s: float, age_s: float) -> None:
        exact_sizes = not inventory.runtime.startswith("docker")
        listings = self._images.hold(inventory.images, self._nodes.platform(column), exact_sizes=exact_sizes)
        old = self.by_column.get(column)
        # What a node brings when it joins, comes back or is listed again may have been pulled at any time.
        if old and old.state == "fresh" and now_s <= old.fresh_until_s and not age_s:
            self._images.note_pulls(old.listings, listings)
        lifetime_s = max(STALE_AFTER_HEARTBEATS * inventory.heartbeat_s, MIN_STALE_AFTER_S)
        self._replace(column, Report(listings, now_s - age_s, now_s - age_s + lifetime_s, "fresh"))
        self._nodes.set_inventory(column, inventory)
        if age_s > lifetime_s:
            self.retire(column, now_s)
            return
        self._fresh_mask |= 1 << column
        keys = inventory.snapshots.union(chain.from_iterable([listing.records for listing in listings]))
        self._stock.forget_arrivals(column, now_s - age_s - REPORT_LAG_S)
        self._ledger.arrived(column, self._stock.report(column, keys, inventory.blobs), now_s)

    def remove(self, column: int, now_s: float, *, corrupt: bool = False) -> None:
        self._replace(column, Report([], now_s, now_s, "corrupt") if corrupt else None)
        self._nodes.set_inventory(column, None)
        self._fresh_mask &= ~(1 << column)
        self.read_status(column, now_s)

    def state(self, column: int) -> str:
        report = self.by_column.get(column)
        return report.state if report else "missing"

    def due(self, now_s: float) -> list[int]:
        """The nodes whose agents have gone quiet."""
        reports = self.by_column.items()
        return [column for column, r in reports if r.fresh_until_s < now_s and r.state == "fresh"]

    def retire(self, column: int, now_s: float) -> None:
        """Stop trusting what an inventory says is held. Its speeds and its images' layers still stand."""
        report = self.by_column.get(column)
        if report and report.state == "fresh" and report.fresh_until_s < now_s:
            report.state = "stale"
            self._fresh_mask &= ~(1 << column)
            self._nodes.forget_disk(column)
            self.read_status(column, now_s)

    def follow_platform(self, column: int) -> None:
        """An inventory names no platform, and may come before its node."""
        report, platform = self.by_column.get(column), self._nodes.platform(column)
        if report and report.listings and (first := report.listings[0]).platform != platform:
            old = report.listings
            images = [listing.image for listing in old]
            report.listings = self._images.hold(images, platform, exact_sizes=first.exact_sizes)
            self._images.release(old)

    def read_status(self, column: int, now_s: float) -> None:
        """With no fresh inventory, a node holds the images in its status, and their layers if known."""
        if self._fresh_mask >> column & 1:
            return
        keys: set[int] = set()
        if node := self._nodes.nodes.get(column):
            self._images.learn_sizes(node.listed_records, node.listed_bytes)
            keys.update(node.listed_records)
            for position, record in enumerate(node.listed_records):
                # The tag may have moved. If it has not, the digest beside it brings the same layers.
                if position < node.tags_with_digest and self._images.has_digest(record, node.platform):
                    continue
                if resolved := self._images.known(record, node.platform):
                    keys.update([layer.chain for layer in resolved.layers])
        self._ledger.arrived(column, self._stock.report(column, keys), now_s)

    def listed_in_status(self, records: set[int]) -> list[int]:
        """The nodes that are judged by their status and list one of these images."""
        mask = 0
        if unreported := self._nodes.alive_mask & ~self._fresh_mask:
            for record in records:
                mask |= self._stock.holders(record)
        return columns_of(mask & unreported) if mask & unreported else []

    def _replace(self, column: int, report: Report | None) -> None:
        if old := self.by_column.pop(column, None):
            self._images.release(old.listings)
        if report:
            self.by_column[column] = report
