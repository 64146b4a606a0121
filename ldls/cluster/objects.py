"""Nodes and pods, cut down to what placement depends on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ldls.images.layers import KEY_BYTES, key_of
from ldls.images.platforms import Platform
from ldls.images.reference import Reference

DEFAULT_PLATFORM = Platform("linux", "amd64")

Resources = tuple[tuple[str, float], ...]  # whole millicores for "cpu", whole units for the rest


class ImageUse(NamedTuple):
    reference: Reference
    record: int  # key of the entry that the kubelet looks for before it pulls
    always: bool  # pulled even where that entry is present
    never: bool  # not pulled even where it is absent


class Speeds(NamedTuple):
    """None where nothing is known."""

    link_bytes_per_s: float | None = None
    peer_bytes_per_s: float | None = None
    unpack_bytes_per_s: float | None = None
    cpu_ghz: float | None = None


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    platform: Platform = DEFAULT_PLATFORM
    allocatable: Mapping[str, float] = field(default_factory=dict)
    parallel_by_default: bool = False  # what the distribution's kubelet does
    parallel_label: bool | None = None
    labelled_speeds: Speeds = field(default_factory=Speeds)
    # `node.status.images`: a record for each name, and the size of its image.
    listed_records: Sequence[int] = ()
    listed_bytes: Sequence[int] = ()
    tags_with_digest: int = 0  # this many of the first records are tags whose entry also has a digest


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str
    images: tuple[ImageUse, ...]
    requests: Resources = ()
    node: str = ""  # empty until it is bound
    pulled: tuple[ImageUse, ...] = ()  # the images that its status shows to be on the node
    stalled: bool = False  # a pull failed or the pod is being deleted, so no more images are coming
    finished: bool = False
    service: bool = False  # runs until it is stopped
    unsized: bool = False  # requests no CPU
    owner: str = ""
    labelled_run_s: float | None = None
    ran_s: float | None = None  # once it has succeeded

    @property
    def records(self) -> frozenset[int]:
        return frozenset([image.record for image in self.images])

    @property
    def crowd(self) -> frozenset[int]:
        """What it shares with its siblings: their images. All unsized tasks are siblings, whatever their
        images, since nothing else keeps a build matrix off the one node that has its layers.
        """
        return frozenset() if self.unsized and not self.service else self.records

    @property
    def awaited(self) -> tuple[ImageUse, ...]:
        """The images that its node has yet to pull."""
        if self.stalled or self.finished:
            return ()
        return tuple([image for image in self.images if image not in self.pulled])


def use_of(reference: Reference, *, always: bool = False, never: bool = False) -> ImageUse:
    return ImageUse(reference, record_of(reference), always, never)


def record_of(reference: Reference) -> int:
    return key_of(reference.digest) if reference.digest else name_key(reference.tagged)


def name_key(name: str) -> int:
    """A tagged name as a key, so that records and layers can be stored alike."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=KEY_BYTES).digest())
