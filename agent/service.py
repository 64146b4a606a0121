"""Wires the agent together: a thread that observes the runtime and a thread that publishes."""

import logging
import queue
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent import host, sockets
from agent.observer import Observer
from agent.problems import Problem
from agent.publishing.api import Api, ApiError
from agent.publishing.peers import Peers
from agent.publishing.publisher import Publisher
from agent.rates.meter import Meter, no_peers
from agent.runtime import Runtime

STARTUP_RETRY_S = 2.0

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Settings:
    host_root: Path
    socket: Path | None
    disk_path: Path
    peer_mirror: bool


class Agent:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api = api
        self._settings = settings
        phase = random.random()
        self._publisher = Publisher(api, phase)
        peers = Peers(api, lambda: self._publisher.pace.nodes, phase)
        self._meter = Meter(peers.look_up if settings.peer_mirror else no_peers)
        self._node_runtime = ""

    def run(self) -> int:
        """Until SIGTERM. If a thread fails the process exits, and the kubelet starts a sound one."""
        failures: queue.SimpleQueue[threading.ExceptHookArgs] = queue.SimpleQueue()
        threading.excepthook = failures.put
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # PID 1 has no default action
        threading.Thread(target=self._observe, name="observer", daemon=True).start()
        threading.Thread(target=self._publisher.run, name="publisher", daemon=True).start()
        log.critical("stopping on an unexpected error", exc_info=failures.get().exc_value)
        return 1

    def _observe(self) -> None:
        self._recall()
        Observer(self._meter, self._settings.disk_path, self._publisher.offer).run(self._connect)

    def _recall(self) -> None:
        """Learn the node's runtime, and take over the speeds that an earlier agent measured."""
        problem = Problem(log, "cannot read the node from the API server")
        while True:
            try:
                self._node_runtime = self._api.node().status.node_info.container_runtime_version
                earlier = self._api.own_inventory()
                break
            except ApiError as error:
                problem.report(error)
                time.sleep(STARTUP_RETRY_S)
        problem.clear()
        if earlier:
            self._meter.link.assume(earlier.link_bytes_per_s)
            self._meter.peer.assume(earlier.peer_bytes_per_s if self._settings.peer_mirror else None)
            self._meter.unpack.assume(earlier.unpack_bytes_per_s)

    def _connect(self) -> Runtime:
        try:
            return sockets.connect(
                self._node_runtime, self._settings.host_root, self._settings.socket, self._open
            )
        except sockets.OtherRuntimeError:
            # An upgrade changes the version that the Node reports, a little after the socket's.
            with suppress(ApiError):
                self._node_runtime = self._api.node().status.node_info.container_runtime_version
            raise

    def _open(self, kind: str, socket: Path) -> Runtime:
        # A node needs one of the two libraries, and each takes about 10 MiB.
        if kind == "docker":
            from agent.docker.runtime import Docker

            return Docker(socket)
        from agent.containerd.runtime import Containerd

        return Containerd(socket, host.platform(), self._meter)
