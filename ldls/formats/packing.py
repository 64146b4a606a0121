"""A node's images and layers as bytes: the `packed` part of a NodeInventory.

Images that start with the same layers list them once, so the size follows the distinct layers.
"""

import struct
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import starmap

import msgspec

from ldls.images.layers import Layer

MAX_IMAGES = 10_000
MAX_IMAGE_LAYERS = 512
MAX_TOTAL_LAYERS = 200_000  # over all images, a shared layer counted each time
MAX_LAYER_BYTES = 1 << 40

_KEY = struct.Struct("<Q")
_LAYER = struct.Struct("<QQQ")  # the fields of Layer
# An earlier image, how many of its layers this one starts with, how many layers it adds, how many digests.
_IMAGE = struct.Struct("<HHHH")
# Skips the Python-level constructor of a named tuple: a fleet has millions of layers.
_as_layer = partial(tuple.__new__, Layer)


@dataclass(frozen=True, slots=True)
class HeldImage:
    names: tuple[str, ...]  # normalised, with a tag: docker.io/library/nginx:1.27
    digests: tuple[int, ...]  # keys of the manifest or index digests that it is known by
    layers: tuple[Layer, ...]


class KeySet(msgspec.Struct):
    """A set of keys, as its difference from the listed layers' keys or from nothing, whichever is shorter."""

    listed: bool
    difference: bytes


class Packed(msgspec.Struct):
    names: str  # a line for each image, its names parted by spaces
    images: bytes  # _IMAGE records
    layers: bytes  # _LAYER records, in the order that images add them
    digests: bytes  # _KEY records, in the order of images
    snapshots: KeySet
    blobs: KeySet


def pack(images: Sequence[HeldImage], snapshots: Set[int], blobs: Set[int]) -> Packed:
    records = []
    listed: list[Layer] = []
    adders: dict[tuple[int, Layer], int] = {}  # (the image that added the parent, layer) -> the image
    for index, image in enumerate(images):
        base, shared = -1, 0
        while shared < len(image.layers) and (adder := adders.get((base, image.layers[shared]))) is not None:
            if images[adder].layers[: shared + 1] != image.layers[: shared + 1]:
                break
            base, shared = adder, shared + 1
        added = image.layers[shared:]
        for depth, layer in enumerate(added):
            adders[index if depth else base, layer] = index
        listed += added
        records.append((max(base, 0), shared, len(added), len(image.digests)))
    return Packed(
        names="".join(" ".join(image.names) + "\n" for image in images),
        images=b"".join(starmap(_IMAGE.pack, records)),
        layers=b"".join(starmap(_LAYER.pack, listed)),
        digests=b"".join(_KEY.pack(digest) for image in images for digest in image.digests),
        snapshots=_pack_keys(snapshots, {layer.chain for layer in listed}),
        blobs=_pack_keys(blobs, {layer.blob for layer in listed}),
    )


def unpack(packed: Packed) -> tuple[tuple[HeldImage, ...], frozenset[int], frozenset[int]]:
    """The images, snapshots and blobs. Raises ValueError where the parts disagree or pass a limit."""
    fields = _integers(packed.layers, _LAYER, "layers")
    chains, blobs, sizes = fields[0::3], fields[1::3], fields[2::3]
    if max(sizes, default=0) > MAX_LAYER_BYTES:
        raise ValueError(f"packed.layers has a layer over the limit of {MAX_LAYER_BYTES} bytes")
    listed = tuple(map(_as_layer, zip(chains, blobs, sizes, strict=True)))
    images = _unpack_images(packed, listed, _integers(packed.digests, _KEY, "digests"))
    return (
        images,
        _unpack_keys(packed.snapshots, chains, "snapshots"),
        _unpack_keys(packed.blobs, blobs, "blobs"),
    )


def _unpack_images(
    packed: Packed, listed: tuple[Layer, ...], digests: tuple[int, ...]
) -> tuple[HeldImage, ...]:
    lines = packed.names.split("\n")[:-1]
    if len(lines) > MAX_IMAGES:
        raise ValueError(f"packed.names has {len(lines)} images, over the limit of {MAX_IMAGES}")
    if len(lines) * _IMAGE.size != len(packed.images):
        raise ValueError("packed.names and packed.images disagree on the number of images")
    images: list[HeldImage] = []
    next_layer = next_digest = total = 0
    for line, (base, shared, added, known_by) in zip(lines, _IMAGE.iter_unpack(packed.images), strict=True):
        total += shared + added
        if shared + added > MAX_IMAGE_LAYERS or total > MAX_TOTAL_LAYERS:
            raise ValueError(
                f"packed.images is over {MAX_IMAGE_LAYERS} layers an image or {MAX_TOTAL_LAYERS} in all"
            )
        layers = listed[next_layer : (next_layer := next_layer + added)]
        if shared:
            if base >= len(images) or shared > len(images[base].layers):
                raise ValueError(f"packed.images[{len(images)}] starts with layers that no earlier image has")
            layers = images[base].layers[:shared] + layers
        own_digests = digests[next_digest : (next_digest := next_digest + known_by)]
        images.append(HeldImage(tuple(line.split()), own_digests, layers))
    if (next_layer, next_digest) != (len(listed), len(digests)):
        raise ValueError("packed.images disagrees with packed.layers or packed.digests on their length")
    return tuple(images)


def _pack_keys(keys: Set[int], listed: Set[int]) -> KeySet:
    difference = min(keys, keys ^ listed, key=len)
    return KeySet(listed=difference is not keys, difference=b"".join(map(_KEY.pack, sorted(difference))))


def _unpack_keys(keys: KeySet, listed: tuple[int, ...], field: str) -> frozenset[int]:
    difference = frozenset(_integers(keys.difference, _KEY, field))
    return difference.symmetric_difference(listed) if keys.listed else difference


def _integers(data: bytes, record: struct.Struct, field: str) -> tuple[int, ...]:
    if len(data) % record.size:
        raise ValueError(f"packed.{field} is cut short: {len(data)} bytes, in records of {record.size}")
    return struct.unpack(f"<{len(data) // _KEY.size}Q", data)
