"""Ways to store one value for each node. A node is a column, in arrays and in bit masks alike."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ldls.scoring.view import Bools, Floats

Array = TypeVar("Array", bound=NDArray[Any])


class Holders:
    """For each key, the nodes that have it, as the bits of one integer."""

    def __init__(self) -> None:
        self._masks: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._masks)

    def of(self, key: int) -> int:
        return self._masks.get(key, 0)

    def add(self, keys: Iterable[int], column: int) -> None:
        masks, bit = self._masks, 1 << column
        for key in keys:
            masks[key] = masks.get(key, 0) | bit

    def remove(self, keys: Iterable[int], column: int) -> None:
        masks, others = self._masks, ~(1 << column)
        for key in keys:
            if left := masks.get(key, 0) & others:
                masks[key] = left
            else:
                masks.pop(key, None)


def widened(array: Array, width: int, fill: float = 0) -> Array:
    """A copy whose last axis has `width` entries."""
    wider: Array = np.empty_like(array, shape=(*array.shape[:-1], width))
    wider[..., : array.shape[-1]] = array
    wider[..., array.shape[-1] :] = fill
    return wider


def unpacked(masks: Sequence[int], width: int) -> Floats:
    """Bit masks as [1, mask, node]."""
    size = (width + 7) // 8
    data = b"".join([mask.to_bytes(size, "little") for mask in masks])
    packed_rows = np.ndarray((1, len(masks), size), np.uint8, data)
    return np.unpackbits(packed_rows, axis=2, count=width, bitorder="little").astype(np.float32)


def packed(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def columns_of(mask: int) -> list[int]:
    columns: list[int] = np.flatnonzero(unpacked([mask], mask.bit_length())).tolist()
    return columns
