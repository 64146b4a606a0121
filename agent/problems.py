"""Logging for something that is retried until it works."""

import logging
import math
import time

REPEAT_S = 60.0


class Problem:
    """Says when it starts, once a minute while it lasts, and when it ends."""

    def __init__(self, log: logging.Logger, what: str) -> None:
        self._log = log
        self._what = what
        self._said_at_s = -math.inf

    def report(self, cause: Exception) -> None:
        if time.monotonic() - self._said_at_s >= REPEAT_S:
            self._said_at_s = time.monotonic()
            self._log.warning("%s, and will keep trying: %s", self._what, cause)

    def clear(self) -> None:
        if self._said_at_s > -math.inf:
            self._said_at_s = -math.inf
            self._log.info("recovered from: %s", self._what)
