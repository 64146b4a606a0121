"""Layers, named the two ways that containerd names them."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

KEY_BYTES = 8


class Layer(NamedTuple):
    chain: int  # key of the chain ID: a committed snapshot of it makes the layer free
    blob: int  # key of the compressed digest: the blob alone saves the download but not the unpack
    size_bytes: int  # compressed


def key_of(digest: str) -> int:
    """The first eight bytes of a digest: short enough to publish, long enough never to collide."""
    return int(digest.partition(":")[2][: 2 * KEY_BYTES], 16)


def chain_ids(diff_ids: Iterable[str]) -> list[str]:
    """The chain ID of each layer, base first (OCI image spec, "Layer ChainID")."""
    chain: list[str] = []
    for diff_id in diff_ids:
        if chain:
            diff_id = "sha256:" + hashlib.sha256(f"{chain[-1]} {diff_id}".encode()).hexdigest()
        chain.append(diff_id)
    return chain


def layers_of(diff_ids: Sequence[str], blobs: Sequence[tuple[str, int]]) -> tuple[Layer, ...]:
    """Pair a config's diff IDs with its manifest's (digest, size) entries, by position."""
    return tuple(
        Layer(key_of(chain), key_of(digest), size_bytes)
        for chain, (digest, size_bytes) in zip(chain_ids(diff_ids), blobs, strict=True)
    )
