"""Layer sizes for Docker Engine, which keeps no manifests."""

import re
from collections.abc import Sequence

from ldls.images.layers import Layer, layers_of

# Docker reports unpacked sizes, and LDLS counts compressed ones. This is an assumed ratio for gzip.
COMPRESSED_SHARE = 0.4

# History does not say which steps made a layer. These instructions never do.
_NO_LAYER = re.compile(
    r"(/bin/sh -c #\(nop\) +)?"
    r"(ARG|CMD|ENTRYPOINT|ENV|EXPOSE|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|SHELL|STOPSIGNAL|USER|VOLUME)\b"
)


def estimate_layers(
    diff_ids: Sequence[str], history: Sequence[tuple[str, int]], size_bytes: int
) -> tuple[Layer, ...]:
    """`history` is each build step's command and size, oldest first. A diff ID stands in for the blob."""
    sizes = [size for command, size in history if size or not _NO_LAYER.match(command)]
    # Other steps can be empty too. Dropping the latest keeps the base layers, which images share, in place.
    while len(sizes) > len(diff_ids) and 0 in sizes:
        del sizes[len(sizes) - 1 - sizes[::-1].index(0)]
    if len(sizes) != len(diff_ids):
        sizes = [size_bytes // len(diff_ids) for _ in diff_ids]
    return layers_of(
        diff_ids,
        [(diff_id, round(size * COMPRESSED_SHARE)) for diff_id, size in zip(diff_ids, sizes, strict=True)],
    )
