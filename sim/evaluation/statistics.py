"""95% intervals over seeds."""

import math
from statistics import NormalDist

import numpy as np

from sim.world.ranges import Doubles

Interval = tuple[float, float]
_STUDENT_BY_DEGREES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


def student_975(degrees: int) -> float:
    """Student's t quantile. From 6 degrees on, the Cornish-Fisher series is within 0.1%."""
    z = NormalDist().inv_cdf(0.975)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    series = z + sum(term / degrees**power for power, term in enumerate(terms, 1))
    return _STUDENT_BY_DEGREES.get(degrees, series)


def interval(by_seed: Doubles) -> Interval | None:
    """For the mean. Pass differences between two policies on the same seeds for a paired interval."""
    if len(by_seed) < 2:
        return None
    half = student_975(len(by_seed) - 1) * float(np.std(by_seed, ddof=1)) / math.sqrt(len(by_seed))
    return float(by_seed.mean()) - half, float(by_seed.mean()) + half
