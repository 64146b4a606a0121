"""Layers packed into rows. Layers that the same images use come and go together, so one row holds them all.

That makes an image of thirty layers three or four rows. It shifts the peers' results a little, either way:
they see a row only once all its layers have arrived.
"""

from collections import defaultdict
from collections.abc import Sequence

from ldls.formats.catalog import CatalogImage

PADDING_ROW = 0


def pack_rows(images: Sequence[CatalogImage]) -> tuple[list[float], list[tuple[int, ...]]]:
    """Each row's bytes, and each image's rows, base first. An image's last row is its own: its record."""
    chains: dict[tuple[int, str], int] = {}
    chain_bytes: list[int] = []
    users: defaultdict[int, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        chain = -1
        for layer in image.layers:
            chain = chains.setdefault((chain, layer.digest), len(chains))
            if chain == len(chain_bytes):
                chain_bytes.append(layer.size)
            users[chain].append(index)

    bytes_by_users: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for chain, using in users.items():
        bytes_by_users[tuple(using)] += chain_bytes[chain]
    for index in range(len(images)):
        bytes_by_users[index,] += 0

    row_bytes = [0.0]
    image_rows: list[list[int]] = [[] for _ in images]
    for group in sorted(bytes_by_users, key=len, reverse=True):  # lower layers have more users
        for index in group:
            image_rows[index].append(len(row_bytes))
        row_bytes.append(bytes_by_users[group])
    return row_bytes, [tuple(rows) for rows in image_rows]
