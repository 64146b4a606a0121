"""Docker and OCI manifests, indexes and configs: only the fields that name and size the layers."""

from typing import Annotated, TypeVar

import msgspec

from ldls.errors import InputError
from ldls.images.layers import Layer, layers_of
from ldls.images.platforms import Platform, platform_of, runnable_on
from ldls.images.reference import DIGEST_PATTERN

MAX_MANIFEST_BYTES = 4 * 2**20  # what registries and containerd accept
MAX_CONFIG_BYTES = 8 * 2**20
MAX_LAYERS = 1024  # overlayfs mounts about 500
MAX_INDEX_ENTRIES = 1024
MAX_LAYER_BYTES = 2**42

INDEX_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
MEDIA_TYPES = (
    *INDEX_TYPES,
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_LAYER_TYPE_PREFIXES = ("application/vnd.oci.image.layer.", "application/vnd.docker.image.rootfs.")

_Digest = Annotated[str, msgspec.Meta(pattern=rf"\A{DIGEST_PATTERN}\Z")]
_T = TypeVar("_T")


class ManifestError(InputError):
    """The bytes describe no container image, or one past our limits."""


class _PlatformFields(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""
    variant: str | None = None

    @property
    def platform(self) -> Platform:
        return platform_of(self.os, self.architecture, self.variant or "")


class Descriptor(msgspec.Struct, frozen=True, rename={"media_type": "mediaType", "built_for": "platform"}):
    digest: _Digest
    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_LAYER_BYTES)]
    media_type: str = ""
    built_for: _PlatformFields | None = None


class Index(msgspec.Struct, frozen=True):
    manifests: tuple[Descriptor, ...]

    def matching(self, platform: Platform) -> list[Descriptor]:
        """The entries that a node could pull, containerd's choice first.

        An entry with no platform suits any node but comes last. Attestations are unknown/unknown,
        which suits none.
        """
        accepted = runnable_on(platform)
        ranked = [
            (accepted.index(entry.built_for.platform) if entry.built_for else len(accepted), entry)
            for entry in self.manifests
            if entry.built_for is None or entry.built_for.platform in accepted
        ]
        return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


class Manifest(msgspec.Struct, frozen=True):
    config: Descriptor
    layers: tuple[Descriptor, ...]  # file system layers only


class _Document(msgspec.Struct, rename="camel"):
    # Told apart by their fields, since OCI makes mediaType optional. Go writes an empty list as null.
    schema_version: int
    manifests: Annotated[tuple[Descriptor, ...], msgspec.Meta(max_length=MAX_INDEX_ENTRIES)] | None = None
    config: Descriptor | None = None
    layers: Annotated[tuple[Descriptor, ...], msgspec.Meta(max_length=MAX_LAYERS)] | None = None


class _RootFs(msgspec.Struct, frozen=True):
    diff_ids: Annotated[tuple[_Digest, ...], msgspec.Meta(max_length=MAX_LAYERS)] | None = None


class Config(_PlatformFields, frozen=True):
    rootfs: _RootFs = _RootFs()

    @property
    def diff_ids(self) -> tuple[str, ...]:
        return self.rootfs.diff_ids or ()


def decode(data: bytes) -> Index | Manifest:
    document = _decode(data, _Document, "manifest", MAX_MANIFEST_BYTES)
    if document.schema_version != 2:
        raise ManifestError("the manifest's schemaVersion is not 2; push the image again with a current tool")
    if document.manifests is not None and document.config is None:
        return Index(document.manifests)
    if document.manifests is None and document.config is not None:
        # containerd unpacks only these types, and pairs only them with the config's diff IDs.
        layers = (entry for entry in document.layers or () if _is_layer(entry))
        return Manifest(document.config, tuple(layers))
    raise ManifestError("a manifest must have either `manifests` or `config`")


def decode_config(data: bytes) -> Config:
    return _decode(data, Config, "image config", MAX_CONFIG_BYTES)


def image_layers(manifest: Manifest, config: Config) -> tuple[Layer, ...]:
    if len(manifest.layers) != len(config.diff_ids):
        raise ManifestError(
            f"the manifest has {len(manifest.layers)} layers but its config {len(config.diff_ids)} diff IDs"
        )
    return layers_of(config.diff_ids, [(entry.digest, entry.size) for entry in manifest.layers])


def _is_layer(entry: Descriptor) -> bool:
    return not entry.media_type or entry.media_type.startswith(_LAYER_TYPE_PREFIXES)


def _decode(data: bytes, shape: type[_T], what: str, limit_bytes: int) -> _T:
    if len(data) > limit_bytes:
        raise ManifestError(f"the {what} is over the limit of {limit_bytes // 2**20} MiB")
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ManifestError(f"the {what} is malformed: {error}") from None
