"""The NodeInventory custom resource: what one node holds and how fast it is."""

from dataclasses import dataclass

from ldls.images.layers import Layer

GROUP, VERSION, PLURAL, KIND = "ldls.io", "v1alpha1", "nodeinventories", "NodeInventory"


@dataclass(frozen=True, slots=True)
class HeldImage:
    names: tuple[str, ...]  # normalised, with a tag: docker.io/library/nginx:1.27
    digests: tuple[int, ...]  # keys of the manifest or index digests that it is known by
    layers: tuple[Layer, ...]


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
    runtime: str = ""
    agent_version: str = ""
    written_at_s: float = 0.0  # Unix time on the node's clock
    heartbeat_s: float = 0.0  # the agent writes again within this long
