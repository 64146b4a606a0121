"""Answers kube-scheduler's usual call from inside uvicorn's parser, which spares it ASGI's task and events.

Anything else, a refusal included, goes on to the FastAPI routes as if it had never stopped here.
The base class is not public, so pyproject.toml admits only the releases of uvicorn that have been tested.
"""

from asyncio import Transport
from typing import cast

from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from extender.wire import MAX_REQUEST_BYTES

_REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ExpressProtocol(HttpToolsProtocol):
    _chunks: list[bytes] | None = None  # of a body that is held back from the routes

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        state = cast(FastAPI, self.config.app).state
        self._score_at_once, self._refusal_of = state.score_at_once, state.refusal_of

    def on_headers_complete(self) -> None:
        self._chunks = [] if self._is_usual() else None
        if self._chunks is None:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._chunks is None:
            super().on_body(body)
        else:
            self._chunks.append(body)

    def on_message_complete(self) -> None:
        if self._chunks is not None:
            body, self._chunks = b"".join(self._chunks), None
            if self._score_at_once(body, self._reply):
                self.on_response_complete()
                return
            super().on_headers_complete()
            super().on_body(body)
        super().on_message_complete()

    def _is_usual(self) -> bool:
        parser = self.parser
        return (
            (parser.get_method(), self.url, parser.get_http_version()) == (b"POST", b"/prioritize", "1.1")
            and 0 < int(dict(self.headers).get(b"content-length", 0)) <= MAX_REQUEST_BYTES
            and parser.should_keep_alive()
            and not (self.expect_100_continue or parser.should_upgrade() or self.flow.write_paused)
            and (self.cycle is None or self.cycle.response_complete)  # replies go in the requests' order
            # Checked before the body is held, or anyone who can connect could fill our memory.
            and self.client is not None
            and not self._refusal_of(self.client[0])
        )

    def _reply(self, body: bytes) -> None:
        self.transport.write(_REPLY % (len(body), body))
