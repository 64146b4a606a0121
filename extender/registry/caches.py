"""Two ways not to ask twice. Pod authors choose the keys, so nothing here grows without bound."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Lru(Generic[K, V]):
    """Drops the least recently stored or touched values once their weights pass the capacity."""

    def __init__(self, capacity: int, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self._room = capacity
        self._weigh = weigh
        self._values: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        """Changes nothing, so any thread may call it."""
        return self._values.get(key)

    def touch(self, key: K) -> V | None:
        value = self._values.get(key)
        if value is not None:
            self._values.move_to_end(key)
        return value

    def put(self, key: K, value: V) -> None:
        if (old := self.touch(key)) is not None:
            self._room += self._weigh(old)
        self._values[key] = value
        self._room -= self._weigh(value)
        while self._room < 0:
            self.discard(next(iter(self._values)))

    def discard(self, key: K) -> None:
        if (old := self._values.pop(key, None)) is not None:
            self._room += self._weigh(old)


class Flights(Generic[K, V]):
    """Runs one coroutine for each key at a time, however many callers want its result."""

    def __init__(self) -> None:
        self._tasks: dict[K, asyncio.Task[V]] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def get(self, key: K) -> asyncio.Task[V] | None:
        task = self._tasks.get(key)
        return None if task is None or task.done() else task

    def start(self, key: K, work: Callable[[], Coroutine[Any, Any, V]]) -> asyncio.Task[V]:
        if (task := self.get(key)) is None:
            task = self._tasks[key] = asyncio.create_task(work())
            task.add_done_callback(lambda done: self._land(key, done))
        return task

    async def join(self, key: K, work: Callable[[], Coroutine[Any, Any, V]]) -> V:
        # One caller giving up must not cancel the others.
        return await asyncio.shield(self.start(key, work))

    async def wait_for_one(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), return_when=asyncio.FIRST_COMPLETED)

    async def cancel(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _land(self, key: K, task: asyncio.Task[V]) -> None:
        if self._tasks.get(key) is task:
            del self._tasks[key]
        if not task.cancelled():
            task.exception()  # marks it as seen, in case every caller has left
