"""Which layers a pull of each image would bring, as told by registries and by the nodes that hold it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ldls.cluster.objects import ImageUse, name_key
from ldls.cluster.recent import Recent
from ldls.formats.inventory import HeldImage
from ldls.images.layers import Layer
from ldls.images.platforms import Platform

UNKNOWN_IMAGE_BYTES = 100_000_000
_REMEMBERED_IMAGES = 10_000
_REMEMBERED_SIZES = 50_000
_STAND_IN_SALT = 0x9E3779B97F4A7C15
_NUMBER = re.compile(r"[0-9]{1,18}")

Layers = tuple[Layer, ...]


class Source(StrEnum):
    INVENTORY = "inventory"
    REGISTRY = "registry"
    GUESS = "guess"  # from another tag of the repository, or from another platform
    UNKNOWN = "unknown"


GUESSED = frozenset({Source.GUESS, Source.UNKNOWN})


class Resolved(NamedTuple):
    layers: Layers
    source: Source
    certain: bool = False  # not a guess, nor one of several versions with nothing to tell the newest


@dataclass(eq=False, slots=True)
class Listing:
    """An image as some nodes report it. They share this one copy."""

    image: HeldImage
    platform: Platform
    exact_sizes: bool
    records: tuple[int, ...]  # of its names, in their order, and then of its digests
    version: int
    tag_numbers: tuple[int, ...]
    nodes: int = 0

    @property
    def size_bytes(self) -> int:
        return sum([layer.size_bytes for layer in self.image.layers])

    @property
    def found_by(self) -> set[int | str]:
        """Its records and its repositories."""
        return {*self.records, *(name.rpartition(":")[0] for name in self.image.names)}


class ImageIndex:
    def __init__(self) -> None:
        self.news: set[int] = set()  # records whose layers may have changed; the reader clears it
        self._listings: dict[tuple[HeldImage, Platform, bool], Listing] = {}
        # Listings by record and by repository, each with the number of its last pull, or 0 if none was seen.
        self._by_name: dict[tuple[int | str, Platform], dict[Listing, int]] = {}
        self._pulls = 0
        self._from_registry: Recent[tuple[int | str, Platform], Layers] = Recent(4 * _REMEMBERED_IMAGES)
        self._digests: Recent[tuple[int, Platform], tuple[int, ...]] = Recent(_REMEMBERED_IMAGES)
        self._sizes: Recent[int, int] = Recent(_REMEMBERED_SIZES)

    def __len__(self) -> int:
        return len(self._listings)

    def hold(self, images: Iterable[HeldImage], platform: Platform, *, exact_sizes: bool) -> list[Listing]:
        """Count one more node for each image. `release` undoes it."""
        listings = []
        for image in images:
            identity = (image, platform, exact_sizes)
            listing = self._listings.get(identity)
            if listing is None:
                records = (*map(name_key, image.names), *image.digests)
                listing = Listing(*identity, records, _version(image.layers), _tag_numbers(image))
                self._listings[identity] = listing
                for name in listing.found_by:
                    self._by_name.setdefault((name, platform), {})[listing] = 0
                self.news.update(records)
            listing.nodes += 1
            listings.append(listing)
        return listings

    def release(self, listings: Iterable[Listing]) -> None:
        for listing in listings:
            listing.nodes -= 1
            if listing.nodes:
                continue
            del self._listings[listing.image, listing.platform, listing.exact_sizes]
            for name in listing.found_by:
                del self._by_name[name, listing.platform][listing]
                if not self._by_name[name, listing.platform]:
                    del self._by_name[name, listing.platform]

    def note_pulls(self, before: list[Listing], after: list[Listing]) -> None:
        """A tag that a node has just gained or changed is the latest word on it and on its repository."""
        old, new = set(before), set(after)
        had = {(tag, gone.version): gone for gone in old - new for tag in gone.image.names}
        for listing in [listing for listing in after if listing not in old]:
            for tag, record in zip(listing.image.names, listing.records, strict=False):
                repository = tag.rpartition(":")[0]
                if gone := had.get((tag, listing.version)):
                    # Only its other names have changed, so it keeps its date.
                    for name in (record, repository):
                        pulls = self._by_name[name, listing.platform]
                        pulls[listing] = max(pulls[listing], pulls.get(gone, 0))
                else:
                    self._note_pull(record, repository, listing)

    def _note_pull(self, record: int, repository: str, listing: Listing) -> None:
        platform = listing.platform
        disputed = len(self._by_name[record, platform]) > 1 or (record, platform) in self._from_registry
        believed = disputed and self.known(record, platform)
        self._pulls += 1
        for name in (record, repository):
            self._by_name[name, platform][listing] = self._pulls
            answer = self._from_registry.get((name, platform))
            if answer is not None and _version(answer) != listing.version:
                del self._from_registry[name, platform]
        if disputed and self.known(record, platform) != believed:
            self.news.add(record)

    def learn(self, image: ImageUse, platform: Platform, layers: Layers) -> None:
        """Take a registry's word for an image. It stands until a node is seen to pull another version."""
        if self._from_registry.get((image.record, platform)) != layers:
            self.news.add(image.record)
            self._from_registry.put((image.reference.name, platform), layers)
        self._from_registry.put((image.record, platform), layers)

    def learn_digests(self, record: int, platform: Platform, digests: tuple[int, ...]) -> None:
        """File a registry's answer under its digests too, which keep their layers when the tag moves."""
        if self._digests.get((record, platform)) != digests:
            self.news.update((record, *digests))
        self._digests.put((record, platform), digests)
        layers = self._from_registry[record, platform]
        for digest in digests:
            self._from_registry.put((digest, platform), layers)

    def has_digest(self, record: int, platform: Platform) -> bool:
        """Whether a tag's layers are known under a digest too."""
        if (record, platform) in self._from_registry:
            return (record, platform) in self._digests
        return any(listing.image.digests for listing in self._by_name.get((record, platform), ()))

    def learn_sizes(self, records: Iterable[int], sizes_bytes: Iterable[int]) -> None:
        for record, size_bytes in zip(records, sizes_bytes, strict=True):
            self._sizes.put(record, size_bytes)

    def known(self, name: int | str, platform: Platform) -> Resolved | None:
        """The newest layers of a record, or of any tag of a repository."""
        if (layers := self._from_registry.get((name, platform))) is not None:
            return Resolved(layers, Source.REGISTRY, True)
        if listings := self._by_name.get((name, platform)):
            return _newest(listings)
        return None

    def exact_copy(self, record: int, platform: Platform) -> HeldImage | None:
        """The newest image that a node holds under this record, of those whose sizes are not estimates."""
        listings = self._by_name.get((record, platform), {})
        return next((listing.image for listing in reversed(listings) if listing.exact_sizes), None)

    def resolve(self, image: ImageUse, platform: Platform, fleet: Iterable[Platform] = ()) -> Resolved:
        """The image's layers, or else the best guess at them. `fleet` has the other platforms in use."""
        if resolved := self.known(image.record, platform):
            return resolved
        relative = self.known(image.reference.name, platform)
        if relative and relative.layers:
            # Another version shares the base at most, so the top layer is one that no node has.
            *base, top = relative.layers
            return Resolved((*base, _stand_in(image, top.size_bytes)), Source.GUESS)
        for other in fleet:
            if resolved := self.known(image.record, other):
                return Resolved(resolved.layers, Source.GUESS)
        size_bytes = self._sizes.get(image.record, UNKNOWN_IMAGE_BYTES)
        return Resolved((_stand_in(image, size_bytes),), Source.UNKNOWN)

    def settled(self, image: ImageUse, platform: Platform) -> bool:
        """Whether nodes hold the image and a registry could add nothing: no sign that its tag has moved."""
        listings = self._by_name.get((image.record, platform))
        if not listings:
            return False
        if image.reference.digest:
            return True
        versions = {listing.version for listing in listings}
        if (layers := self._from_registry.get((image.record, platform))) is not None:
            versions.add(_version(layers))
        return len(versions) == 1 and not image.always


def _newest(listings: dict[Listing, int]) -> Resolved:
    """The last version to be pulled, in the copy whose sizes are nearest to a registry's.

    Docker only estimates sizes, and `kind load` imports layers uncompressed. Where no pull was seen, the
    order of the listings is only that of a list of nodes, so it must decide nothing.
    """
    if len(listings) == 1:
        return Resolved(next(iter(listings)).image.layers, Source.INVENTORY, True)
    _, _, version = max([(pull, each.tag_numbers, each.version) for each, pull in listings.items()])
    copies = [listing for listing in listings if listing.version == version]
    best = min(copies, key=lambda copy: (not copy.exact_sizes, copy.size_bytes))
    certain = len(copies) == len(listings) or any(listings.values())
    return Resolved(best.image.layers, Source.INVENTORY, certain)


def _tag_numbers(image: HeldImage) -> tuple[int, ...]:
    """The numbers in its highest tag, so that 1.10 comes after 1.9."""
    tags = [name.rpartition(":")[2] for name in image.names]
    return max([tuple(map(int, _NUMBER.findall(tag))) for tag in tags], default=())


def _version(layers: Layers) -> int:
    return layers[-1].chain if layers else 0


def _stand_in(image: ImageUse, size_bytes: int) -> Layer:
    """A layer that only this image has, so that its pods still share one pull."""
    key = image.record ^ _STAND_IN_SALT
    return Layer(key, key, size_bytes)
