"""A TCP proxy on loopback that can lose its connections without telling either end."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self.refusing = False
        self._target_port, self._sockets, self._cut = target_port, [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_silently(self):
        """Open connections stay open and carry nothing more. New ones work."""
        self._cut.update(self._sockets)

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        server = socket.socket()
        self._sockets += client, server
        if self.refusing or server.connect_ex(("127.0.0.1", self._target_port)):
            client.close()
            return
        for ends in ((client, server), (server, client)):
            threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._cut:
                sink.sendall(data)
        if source not in self._cut:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
