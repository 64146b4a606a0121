"""A cluster read from the output of `kubectl get nodes,pods,nodeinventories -A -o json`."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Raw, Struct, field, json

from extender.kube.feeds import Moment, feeds
from ldls.cluster.state import Cluster
from ldls.errors import InputError
from ldls.formats import inventory
from ldls.formats.files import read_text

_HOW_TO_MAKE = "make one with `kubectl get nodes,pods,nodeinventories -A -o json`"


class _Metadata(Struct):
    name: str = ""


class _Item(Struct):
    kind: str
    metadata: _Metadata = field(default_factory=_Metadata)


class _List(Struct):
    items: list[Raw]


class _Stamp(Struct, rename="camel"):
    written_at: datetime


class _Stamped(Struct):
    spec: _Stamp


def load_snapshot(cluster: Cluster, path: Path, now_s: float) -> None:
    text = read_text(path)
    try:
        _load(cluster, json.decode(text, type=_List).items, now_s)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}; {_HOW_TO_MAKE}") from error
    if not cluster.nodes.nodes:
        raise InputError(f"{path}: `items` has no Node; {_HOW_TO_MAKE}")


def load_objects(cluster: Cluster, objects: Iterable[dict[str, object]], now_s: float) -> None:
    _load(cluster, [Raw(json.encode(item)) for item in objects], now_s)


def _load(cluster: Cluster, items: list[Raw], now_s: float) -> None:
    by_kind: dict[str, list[tuple[str, Raw]]] = {}
    for index, data in enumerate(items):
        try:
            item = json.decode(data, type=_Item)
        except ValueError as error:
            raise ValueError(f"items[{index}]: {error}") from error
        by_kind.setdefault(item.kind, []).append((f"items[{index}] ({item.metadata.name!r})", data))
    # The file may be any age, so an inventory is stale only if it was so when the file was made.
    taken_at_s = max((_written_at_s(data) for _, data in by_kind.get(inventory.KIND, ())), default=0.0)
    for kind, feed in feeds(cluster).items():
        for place, data in by_kind.get(kind, ()):
            try:
                feed.put(data, Moment(now_s, taken_at_s))
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from error
        deque(cluster.absorb_news(now_s), maxlen=0)


def _written_at_s(data: Raw) -> float:
    with suppress(ValueError):
        return json.decode(data, type=_Stamped).spec.written_at.timestamp()
    return 0.0
