"""A TCP proxy that holds each request back: a distant registry, on kernels without netem.

Usage: delay_proxy.py LISTEN_PORT UPSTREAM_PORT DELAY_SECONDS
It uses the standard library only, since it also runs in a container.
"""

import asyncio
import contextlib
import sys


async def forward(reader, writer, delay_s):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(1 << 18):
            await asyncio.sleep(delay_s)
            writer.write(chunk)
            await writer.drain()


async def serve(listen_port, upstream_port, delay_s):
    async def handle(client_reader, client_writer):
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", upstream_port)
        # A GET or HEAD arrives as one chunk, so it is delayed once.
        await asyncio.gather(
            forward(client_reader, upstream_writer, delay_s), forward(upstream_reader, client_writer, 0)
        )

    server = await asyncio.start_server(handle, port=listen_port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
