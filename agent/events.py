"""A blocking stream of events, made into something that can be waited on with a timeout."""

import queue
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Generic, TypeVar

from agent.runtime import RuntimeUnavailableError

Event = TypeVar("Event")


class Events(Generic[Event]):
    def __init__(self, stream: Iterable[Event]) -> None:
        self._queue: queue.SimpleQueue[Event | RuntimeUnavailableError] = queue.SimpleQueue()
        threading.Thread(target=self._pump, args=(stream,), name="events", daemon=True).start()

    def take(self, timeout_s: float) -> list[Event]:
        """The events that have arrived, waiting for the first if there are none."""
        events = []
        with suppress(queue.Empty):
            item = self._queue.get(timeout=max(timeout_s, 0))
            while not isinstance(item, RuntimeUnavailableError):
                events.append(item)
                item = self._queue.get_nowait()
            raise item
        return events

    def _pump(self, stream: Iterable[Event]) -> None:
        cause = "closed by the runtime"
        try:
            for event in stream:
                self._queue.put(event)
        except Exception as error:  # whatever ends the stream, the reader must hear of it
            cause = type(error).__name__
        self._queue.put(RuntimeUnavailableError(f"its event stream ended ({cause})"))
