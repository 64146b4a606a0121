"""Background work shares one thread with the requests, so it is done in slices."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

SLICE_S = 0.0005


async def paced(items: Iterable[Item]) -> AsyncIterator[Item]:
    """The items, with a pause for waiting requests whenever the work on them has filled a slice."""
    pause_at_s = time.monotonic() + SLICE_S
    for item in items:
        yield item
        if time.monotonic() > pause_at_s:
            await asyncio.sleep(0)
            pause_at_s = time.monotonic() + SLICE_S
