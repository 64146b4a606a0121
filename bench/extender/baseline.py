"""What the extender is measured against: FastAPI routes that do nothing, served as the extender is."""

import multiprocessing
import socket
from contextlib import contextmanager

import msgspec
import uvicorn
from fastapi import FastAPI, Request, Response


class _Arguments(msgspec.Struct, rename="pascal"):
    node_names: list[str]


def _serve(listener):
    app = FastAPI()

    @app.post("/empty")
    async def empty():
        return []

    @app.post("/prioritize")
    async def zeros(request: Request):
        names = msgspec.json.decode(await request.body(), type=_Arguments).node_names
        reply = msgspec.json.encode([{"Host": name, "Score": 0} for name in names])
        return Response(reply, media_type="application/json")

    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=120)).run([listener])


@contextmanager
def baseline():
    """Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener,))
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.join()
