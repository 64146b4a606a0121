"""The NodeInventory custom resource: what one node holds and how fast it is.

`Inventory` is the form that code works with, and `Spec` the packed form that the API server stores.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import msgspec

from ldls.formats import packing
from ldls.formats.packing import HeldImage as HeldImage

GROUP, VERSION, PLURAL, KIND = "ldls.io", "v1alpha1", "nodeinventories", "NodeInventory"
API_PATH = f"/apis/{GROUP}/{VERSION}/{PLURAL}"
FORMAT_VERSION = 1

MAX_SPEC_BYTES = 1 << 20  # etcd refuses objects over 1.5 MiB
MAX_IMAGE_NAMES = 1000  # tags and digests of one image
_MAX_LOOSE_SNAPSHOTS = 50_000  # half of MAX_SPEC_BYTES


@dataclass(frozen=True, slots=True)
class Inventory:
    images: tuple[HeldImage, ...] = ()
    snapshots: frozenset[int] = frozenset()  # chain keys
    blobs: frozenset[int] = frozenset()  # keys of layer blobs in the content store
    disk_bytes: int = 0
    disk_free_bytes: int = 0
    # Speeds are None until the agent has measured them.
    cpu_ghz: float | None = None
    link_bytes_per_s: float | None = None
    peer_bytes_per_s: float | None = None
    unpack_bytes_per_s: float | None = None
    parallel_pulls: bool | None = None  # True once two pulls were seen to overlap
    omitted_images: int = 0  # held, but left out to fit MAX_SPEC_BYTES
    runtime: str = ""
    agent_version: str = ""
    written_at_s: float = 0.0  # Unix time on the node's clock
    heartbeat_s: float = 0.0  # the agent writes again within this long


_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
_Speed = Annotated[float, msgspec.Meta(ge=1e-3, le=1e13)]


class Summary(msgspec.Struct):
    """For people and `kubectl get` columns. No code reads it."""

    images: int = 0
    layers: int = 0
    size: str = ""
    free: str = ""
    link: str = ""
    unpack: str = ""


class Spec(msgspec.Struct, rename="camel", omit_defaults=True):
    format_version: int
    written_at: Annotated[datetime, msgspec.Meta(tz=True)]
    heartbeat_seconds: Annotated[float, msgspec.Meta(ge=0, le=86_400)]
    summary: Summary
    packed: packing.Packed
    runtime: str = ""
    agent_version: str = ""
    disk_bytes: _Count = 0
    disk_free_bytes: _Count = 0
    cpu_ghz: _Speed | None = None
    link_bytes_per_second: _Speed | None = None
    peer_bytes_per_second: _Speed | None = None
    unpack_bytes_per_second: _Speed | None = None
    parallel_pulls: bool | None = None
    omitted_images: _Count = 0


class Metadata(msgspec.Struct, rename="camel"):
    name: str
    resource_version: str = ""


class NodeInventory(msgspec.Struct):
    """The resource with its spec left as JSON, so that a corrupt one cannot spoil the list that holds it."""

    metadata: Metadata
    spec: msgspec.Raw = msgspec.Raw(b"null")


class _Versioned(msgspec.Struct, rename="camel"):
    format_version: int


def to_resource(node: str, inventory: Inventory, *, node_uid: str = "") -> dict[str, Any]:
    """The whole resource as plain JSON values. With `node_uid`, it is deleted along with its Node."""
    metadata: dict[str, object] = {"name": node}
    if node_uid:
        metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "Node", "name": node, "uid": node_uid}]
    spec = msgspec.to_builtins(encode(inventory))
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": metadata, "spec": spec}


def encode(inventory: Inventory) -> Spec:
    """Pack an inventory. One over the limits loses its smallest images, which are the cheapest to pull."""
    usable = [image for image in inventory.images if _within_limits(image)]
    keep = min(len(usable), packing.MAX_IMAGES)
    kept = inventory if keep == len(inventory.images) else _trimmed(inventory, usable, keep)
    while True:
        spec = _spec_of(kept, _summary_of(inventory))
        load = max(
            len(msgspec.json.encode(spec)) / MAX_SPEC_BYTES,
            sum(len(image.layers) for image in kept.images) / packing.MAX_TOTAL_LAYERS,
        )
        # The margin is for the API server, which escapes and orders JSON in its own way.
        if load <= 0.99:
            return spec
        keep = int(keep * 0.9 / load)
        kept = _trimmed(inventory, usable, keep)


def decode(spec_json: bytes | msgspec.Raw) -> Inventory:
    """Unpack a resource's spec. Raises ValueError, with the cause, if it is corrupt or over the limits."""
    if len(spec_json) > MAX_SPEC_BYTES:
        raise ValueError(f"the inventory has {len(spec_json)} bytes, over the limit of {MAX_SPEC_BYTES}")
    try:
        version = msgspec.json.decode(spec_json, type=_Versioned).format_version
        if version != FORMAT_VERSION:
            raise ValueError(f"formatVersion is {version}, and this release reads {FORMAT_VERSION}")
        spec = msgspec.json.decode(spec_json, type=Spec)
        images, snapshots, blobs = packing.unpack(spec.packed)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"unreadable inventory: {error}") from error
    return Inventory(
        images=images,
        snapshots=snapshots,
        blobs=blobs,
        disk_bytes=spec.disk_bytes,
        disk_free_bytes=spec.disk_free_bytes,
        cpu_ghz=spec.cpu_ghz,
        link_bytes_per_s=spec.link_bytes_per_second,
        peer_bytes_per_s=spec.peer_bytes_per_second,
        unpack_bytes_per_s=spec.unpack_bytes_per_second,
        parallel_pulls=spec.parallel_pulls,
        omitted_images=spec.omitted_images,
        runtime=spec.runtime,
        agent_version=spec.agent_version,
        written_at_s=spec.written_at.timestamp(),
        heartbeat_s=spec.heartbeat_seconds,
    )


def _within_limits(image: HeldImage) -> bool:
    return (
        len(image.names) + len(image.digests) <= MAX_IMAGE_NAMES
        and len(image.layers) <= packing.MAX_IMAGE_LAYERS
        and all(0 <= layer.size_bytes <= packing.MAX_LAYER_BYTES for layer in image.layers)
    )


def _trimmed(inventory: Inventory, images: list[HeldImage], keep: int) -> Inventory:
    """The largest images. Snapshots of the others stay, since they make layers free and pack small."""
    kept = sorted(images, key=lambda image: -sum(layer.size_bytes for layer in image.layers))[:keep]
    chains = {layer.chain for image in kept for layer in image.layers}
    loose = islice(inventory.snapshots - chains, _MAX_LOOSE_SNAPSHOTS)
    return replace(
        inventory,
        images=tuple(kept),
        snapshots=(inventory.snapshots & chains).union(loose),
        blobs=inventory.blobs & {layer.blob for image in kept for layer in image.layers},
        omitted_images=inventory.omitted_images + len(inventory.images) - len(kept),
    )


def _summary_of(inventory: Inventory) -> Summary:
    sizes = {layer.chain: layer.size_bytes for image in inventory.images for layer in image.layers}
    link, unpacking = inventory.link_bytes_per_s, inventory.unpack_bytes_per_s
    return Summary(
        images=len(inventory.images),
        layers=len(sizes),
        size=f"{sum(sizes.values()) / 1e9:.2f} GB",
        free=f"{inventory.disk_free_bytes / 1e9:.1f} GB",
        link=f"{link * 8 / 1e6:.1f} Mbit/s" if link else "unmeasured",
        unpack=f"{unpacking / 1e6:.1f} MB/s" if unpacking else "unmeasured",
    )


def _spec_of(inventory: Inventory, summary: Summary) -> Spec:
    return Spec(
        format_version=FORMAT_VERSION,
        written_at=datetime.fromtimestamp(inventory.written_at_s, UTC),
        heartbeat_seconds=inventory.heartbeat_s,
        summary=summary,
        packed=packing.pack(inventory.images, inventory.snapshots, inventory.blobs),
        runtime=inventory.runtime,
        agent_version=inventory.agent_version,
        disk_bytes=inventory.disk_bytes,
        disk_free_bytes=inventory.disk_free_bytes,
        cpu_ghz=inventory.cpu_ghz,
        link_bytes_per_second=inventory.link_bytes_per_s,
        peer_bytes_per_second=inventory.peer_bytes_per_s,
        unpack_bytes_per_second=inventory.unpack_bytes_per_s,
        parallel_pulls=inventory.parallel_pulls,
        omitted_images=inventory.omitted_images,
    )
