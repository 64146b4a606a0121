"""A pod's images as rows: each layer once, one more for each image's record, and the nodes that lack it."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from ldls.cluster.images import ImageIndex, Source
from ldls.cluster.objects import ImageUse
from ldls.cluster.stock import Stock
from ldls.images.platforms import Platform

MAX_ROWS = 1024


class Row(Struct):
    size_bytes: int
    is_record: bool
    absent: int  # bit masks of nodes
    has_blob: int
    wanted: int = -1  # the nodes of the platforms whose images have it


def rows_of(
    images: Sequence[ImageUse],
    scopes: Mapping[Platform, int],
    index: ImageIndex,
    stock: Stock,
    booked: Callable[[int], int],
) -> tuple[dict[int, Row], list[Source]]:
    """The rows by key, and where their layers were learned. `scopes` has each platform's nodes."""
    rows: dict[int, Row] = {}
    sources = []
    for image in images:
        has_record = stock.holders(image.record) | booked(image.record)
        record = rows.setdefault(image.record, Row(0, True, 0, 0))
        for platform, scope in scopes.items():
            resolved = index.resolve(image, platform, scopes)
            sources.append(resolved.source)
            record.absent |= scope & ~has_record
            # A kubelet that finds the record runs what it has, even if the tag has moved since.
            downloads_nothing = 0 if image.always and resolved.certain else has_record
            for chain, blob, size_bytes in resolved.layers:
                has_blob = stock.blobs.of(blob)
                # An imported image has its record and blobs, and is still to be unpacked.
                present = stock.holders(chain) | booked(chain) | (downloads_nothing & ~has_blob)
                if chain in rows:
                    rows[chain].absent |= scope & ~present
                    rows[chain].has_blob |= has_blob
                    rows[chain].wanted |= scope
                else:
                    rows[chain] = Row(size_bytes, False, scope & ~present, has_blob, scope)
    if len(rows) > MAX_ROWS:
        ranked = sorted(rows, key=lambda key: (not rows[key].is_record, -rows[key].size_bytes))
        rows = {key: rows[key] for key in ranked[:MAX_ROWS]}
    return rows, sources
