"""Drawing from a scenario's ranges."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def bounds(value: float | tuple[float, ...]) -> tuple[float, float]:
    return (value[0], value[1]) if isinstance(value, tuple) else (value, value)


def uniform(value: float | tuple[float, ...], size: int, rng: np.random.Generator) -> Doubles:
    return rng.uniform(*bounds(value), size)


def integers(value: int | tuple[int, ...], size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    low, high = bounds(value)
    return rng.integers(int(low), int(high), size, endpoint=True)
