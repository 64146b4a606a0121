"""A catalog: images and their layers, base first, in compressed bytes. Other keys are ignored."""

from pathlib import Path
from typing import Annotated

import msgspec

from ldls.errors import InputError
from ldls.formats.files import convert, read_text

MAX_IMAGES = 100_000


class CatalogLayer(msgspec.Struct, frozen=True):
    digest: str
    size: Annotated[int, msgspec.Meta(ge=0, le=10**13)]


class CatalogImage(msgspec.Struct, frozen=True):
    name: str
    layers: Annotated[tuple[CatalogLayer, ...], msgspec.Meta(max_length=1000)]


class Catalog(msgspec.Struct, frozen=True):
    images: Annotated[tuple[CatalogImage, ...], msgspec.Meta(min_length=1, max_length=MAX_IMAGES)]
    version: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1


def read_catalog(path: Path) -> Catalog:
    try:
        document = msgspec.json.decode(read_text(path))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}; a catalog is one JSON object with an `images` list") from None
    return convert(path, document, Catalog)
