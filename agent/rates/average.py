"""A speed that follows recent measurements."""


class Speed:
    """Total bytes over total seconds, so that long measurements count for more than short ones."""

    def __init__(self, half_life_s: float) -> None:
        self._half_life_s = half_life_s  # of measured time: an idle node keeps what it knew
        self._bytes = 0.0
        self._seconds = 0.0
        self._assumed: float | None = None

    @property
    def bytes_per_s(self) -> float | None:
        return float(round(self._bytes / self._seconds)) if self._seconds else self._assumed

    def assume(self, bytes_per_s: float | None) -> None:
        """What to report until the first measurement."""
        self._assumed = bytes_per_s

    def add(self, size_bytes: int, elapsed_s: float) -> None:
        if elapsed_s > 0:
            kept = 0.5 ** (elapsed_s / self._half_life_s)
            self._bytes = self._bytes * kept + size_bytes
            self._seconds = self._seconds * kept + elapsed_s
