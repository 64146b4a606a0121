"""Node objects."""

import re
from array import array
from functools import lru_cache

from msgspec import Raw, Struct, field, json

from extender.kube.values import Quantities, amounts, flag_label, number_label
from ldls.cluster.objects import Node, Speeds, record_of
from ldls.images.platforms import platform_of
from ldls.images.reference import try_parse

LINK_LABEL = "ldls.io/link-mbps"
PEER_LABEL = "ldls.io/peer-mbps"
UNPACK_LABEL = "ldls.io/unpack-mb-per-s"
CPU_LABEL = "ldls.io/cpu-ghz"
PARALLEL_LABEL = "ldls.io/parallel-pulls"

_BYTES_PER_MEGABIT = 125_000
_MAX_IMAGE_BYTES = 1 << 40
# K3s, RKE2 and EKS turn `serializeImagePulls` off, and show in the kubelet's version.
_PULLS_IN_PARALLEL = re.compile(r"[+-](k3s|rke2|eks)")


class _Metadata(Struct):
    name: str
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Info(Struct, rename="camel"):
    architecture: str = ""
    operating_system: str = ""
    kubelet_version: str = ""


class _Image(Struct, rename="camel"):
    names: list[str] | None = None
    size_bytes: int = 0


class _Status(Struct, rename="camel"):
    allocatable: Quantities = {}
    node_info: _Info = field(default_factory=_Info)
    images: list[_Image] | None = None


class _Node(Struct):
    metadata: _Metadata
    status: _Status = field(default_factory=_Status)


_decode = json.Decoder(_Node).decode


def decode_node(data: bytes | Raw) -> Node:
    node = _decode(data)
    status, info = node.status, node.status.node_info
    marks = (node.metadata.annotations or {}) | (node.metadata.labels or {})
    listed, tags_with_digest = _listed(status.images or [])

    def speed(label: str, scale: float) -> float | None:
        return number_label(label, marks.get(label, ""), scale)

    return Node(
        name=node.metadata.name,
        platform=platform_of(
            info.operating_system or marks.get("kubernetes.io/os", "linux"),
            info.architecture or marks.get("kubernetes.io/arch", "amd64"),
        ),
        allocatable=amounts(status.allocatable),
        parallel_by_default=_PULLS_IN_PARALLEL.search(info.kubelet_version) is not None,
        parallel_label=flag_label(PARALLEL_LABEL, marks.get(PARALLEL_LABEL, "")),
        labelled_speeds=Speeds(
            link_bytes_per_s=speed(LINK_LABEL, _BYTES_PER_MEGABIT),
            peer_bytes_per_s=speed(PEER_LABEL, _BYTES_PER_MEGABIT),
            unpack_bytes_per_s=speed(UNPACK_LABEL, 1e6),
            cpu_ghz=speed(CPU_LABEL, 1),
        ),
        listed_records=array("Q", listed),
        listed_bytes=array("Q", listed.values()),
        tags_with_digest=tags_with_digest,
    )


def _listed(images: list[_Image]) -> tuple[dict[int, int], int]:
    """Each name's record and its image's size. Tags beside a digest come first, and are counted."""
    first: dict[int, int] = {}
    rest: dict[int, int] = {}
    for image in images:
        names, size_bytes = image.names or (), min(max(image.size_bytes, 0), _MAX_IMAGE_BYTES)
        has_digest = "@" in "".join(names)
        for name in names:
            if (record := _record(name)) is not None:
                (first if has_digest and "@" not in name else rest)[record] = size_bytes
    return first | rest, len(first)


@lru_cache(maxsize=1 << 15)
def _record(name: str) -> int | None:
    reference = try_parse(name)
    return record_of(reference) if reference else None
