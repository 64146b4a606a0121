"""From containerd's image records to images with layers."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Set
from typing import NamedTuple

from agent.containerd.client import Client, RefusedError
from ldls.formats.inventory import HeldImage
from ldls.images import manifest, reference
from ldls.images.layers import Layer, key_of
from ldls.images.platforms import Platform

MAX_MANIFESTS_READ = 16  # for one image: indexes can nest, and list one another many times

log = logging.getLogger(__name__)


class Resolved(NamedTuple):
    digests: tuple[int, ...]  # from the record's target down to the platform's manifest
    config: str
    layers: tuple[Layer, ...]


class ImageReader:
    """Reads each manifest once: content never changes under its digest."""

    def __init__(self, client: Client, platform: Platform) -> None:
        self._client = client
        self._platform = platform
        self._resolved: dict[str, Resolved | None] = {}  # None: not a container image

    def configs(self) -> list[str]:
        return [resolved.config for resolved in self._resolved.values() if resolved]

    def images(self, records: Iterable[tuple[str, str]], blobs: Set[str]) -> tuple[HeldImage, ...]:
        """One image for each target: a pull makes up to three records, for the tag, digest and ID."""
        names = defaultdict(list)
        for name, target in sorted(records):
            names[target].append(name)
        self._resolved = {target: known for target, known in self._resolved.items() if target in names}
        for target in names.keys() - self._resolved.keys():
            try:
                if resolved := self._resolve(target, blobs):
                    self._resolved[target] = resolved
            except RefusedError:
                continue  # removed since it was listed
            except manifest.ManifestError as error:
                log.warning("leaving out %r: %s", names[target][0], error)
                self._resolved[target] = None
        return tuple(
            _held(names[target], resolved) for target in names if (resolved := self._resolved.get(target))
        )

    def _resolve(self, target: str, blobs: Set[str]) -> Resolved | None:
        """The best manifest that the node holds. An index lists other platforms, which it mostly lacks."""
        paths: list[tuple[str, ...]] = [(target,)] if target in blobs else []
        for _ in range(MAX_MANIFESTS_READ):
            if not paths:
                break
            path = paths.pop()
            document = manifest.decode(self._client.read(path[-1], manifest.MAX_MANIFEST_BYTES))
            if isinstance(document, manifest.Index):
                entries = reversed(document.matching(self._platform))
                paths += [(*path, entry.digest) for entry in entries if entry.digest in blobs]
            elif document.config.digest in blobs:
                config = self._client.read(document.config.digest, manifest.MAX_CONFIG_BYTES)
                layers = manifest.image_layers(document, manifest.decode_config(config))
                return Resolved(tuple(map(key_of, path)), document.config.digest, layers)
        return None


def _held(names: list[str], resolved: Resolved) -> HeldImage:
    tags, digests = [], list(resolved.digests)
    for name in names:
        parsed = reference.try_parse(name)
        if parsed and parsed.digest:
            digests.append(key_of(parsed.digest))
        # The kubelet asks for normalised names, so a record imported as plain `app:1` saves it no pull.
        elif parsed and parsed.tagged == name:
            tags.append(name)
    return HeldImage(tuple(tags), tuple(dict.fromkeys(digests)), resolved.layers)
