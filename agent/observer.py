"""Keeps an Inventory of the node up to date: a list after each change, and one now and then regardless."""

import logging
import math
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from agent import host
from agent.problems import Problem
from agent.rates.meter import Meter
from agent.runtime import Holdings, Runtime, RuntimeUnavailableError
from ldls.formats.inventory import Inventory

SETTLE_S = 0.05  # one pull or removal is several events
AFTERMATH_S = 2.0  # containerd collects discarded blobs soon after, and sends no event
RELIST_S = 20.0
MAX_LISTING_SHARE = 0.1  # of the time, however fast images come and go
RECONNECT_S, MAX_RECONNECT_S = 0.5, 8.0

log = logging.getLogger(__name__)


class Observer:
    def __init__(self, meter: Meter, disk_path: Path, offer: Callable[[Inventory | None], None]) -> None:
        self._meter = meter
        self._disk_path = disk_path
        self._offer = offer
        self._cpu_ghz = host.cpu_ghz()
        self._version = metadata.version("ldls")
        self._problem = Problem(log, "cannot read the container runtime")
        self._pause_s = RECONNECT_S

    def run(self, connect: Callable[[], Runtime]) -> NoReturn:
        while True:
            try:
                with closing(connect()) as runtime:
                    log.info("reading %s", runtime.name)
                    self._follow(runtime)
            except RuntimeUnavailableError as error:
                self._problem.report(error)
            self._offer(None)
            time.sleep(self._pause_s)
            self._pause_s = min(2 * self._pause_s, MAX_RECONNECT_S)

    def _follow(self, runtime: Runtime) -> NoReturn:
        changed = True
        while True:
            started_cpu_s = time.thread_time()
            holdings = runtime.holdings()
            rest_s = (time.thread_time() - started_cpu_s) / MAX_LISTING_SHARE
            self._problem.clear()
            self._pause_s = RECONNECT_S
            self._meter.listed(holdings.images)
            changed = self._offer_until_due(runtime, holdings, rest_s, AFTERMATH_S if changed else RELIST_S)

    def _offer_until_due(self, runtime: Runtime, holdings: Holdings, rest_s: float, relist_s: float) -> bool:
        """Offer the holdings, and again with each new speed. Returns whether an event ended the wait."""
        listed_at_s, changed_at_s, offered = time.monotonic(), math.inf, None
        while True:
            if (speeds := (self._meter.link.bytes_per_s, self._meter.peer.bytes_per_s)) != offered:
                offered = speeds
                self._offer(self._inventory(runtime, holdings))
            due_s = max(
                min(changed_at_s + SETTLE_S, listed_at_s + relist_s), listed_at_s + min(rest_s, RELIST_S)
            )
            if (left_s := due_s - time.monotonic()) <= 0:
                return changed_at_s < math.inf
            if runtime.wait(left_s):
                changed_at_s = min(changed_at_s, time.monotonic())

    def _inventory(self, runtime: Runtime, holdings: Holdings) -> Inventory:
        disk = shutil.disk_usage(self._disk_path)
        return Inventory(
            images=holdings.images,
            snapshots=holdings.snapshots,
            blobs=holdings.blobs,
            disk_bytes=disk.total,
            disk_free_bytes=disk.free,
            cpu_ghz=self._cpu_ghz,
            link_bytes_per_s=self._meter.link.bytes_per_s,
            peer_bytes_per_s=self._meter.peer.bytes_per_s,
            unpack_bytes_per_s=self._meter.unpack.bytes_per_s,
            parallel_pulls=self._meter.parallel_pulls,
            runtime=runtime.name,
            agent_version=self._version,
        )
