"""The calls that the agent makes to containerd. All of them only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from agent.containerd import api_pb2 as api
from agent.runtime import RuntimeUnavailableError

NAMESPACE = "k8s.io"
TIMEOUT_S = 20.0
_METADATA = (("containerd-namespace", NAMESPACE),)
_SERVICES = "/containerd.services."
_OPTIONS = (
    ("grpc.max_receive_message_length", 16 << 20),  # containerd's own limit
    ("grpc.default_authority", "localhost"),
    ("grpc.enable_http_proxy", 0),
    # A new channel would otherwise inherit the reconnection backoff of the one before it.
    ("grpc.use_local_subchannel_pool", 1),
)

Reply = TypeVar("Reply", bound=Message)


class RefusedError(RuntimeUnavailableError):
    """containerd is there, but cannot give what was asked for."""


class NotFoundError(RefusedError):
    pass


_ERRORS = {
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.CANCELLED: RuntimeUnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED: RuntimeUnavailableError,
    grpc.StatusCode.UNAVAILABLE: RuntimeUnavailableError,
}


def seconds(time: api.Time) -> float:
    return time.seconds + time.nanos / 1e9


class Client:
    def __init__(self, socket: Path) -> None:
        self._channel = grpc.insecure_channel(f"unix:{socket}", _OPTIONS)

    def close(self) -> None:
        self._channel.close()

    def version(self) -> str:
        reply = self._call(_SERVICES + "version.v1.Version/Version", api.Empty(), api.Version)
        return reply.version.removeprefix("v")

    def image_filesystems(self) -> list[str]:
        """Where the CRI plugin keeps images, its default snapshotter first. Empty if the plugin is off."""
        try:
            reply = self._call("/runtime.v1.ImageService/ImageFsInfo", api.Empty(), api.ImageFilesystems)
        except RefusedError:
            return []
        return [filesystem.fs_id.mountpoint for filesystem in reply.image_filesystems]

    def images(self) -> list[tuple[str, str]]:
        """Each record's name and the digest that it points at."""
        reply = self._call(_SERVICES + "images.v1.Images/List", api.Empty(), api.Images)
        return [(image.name, image.target.digest) for image in reply.images]

    def blob_digests(self) -> set[str]:
        replies = self._stream(_SERVICES + "content.v1.Content/List", api.Empty(), api.Blobs)
        return {blob.digest for reply in replies for blob in reply.info}

    def blob(self, digest: str) -> api.Blob | None:
        request = api.ByDigest(digest=digest)
        try:
            return self._call(_SERVICES + "content.v1.Content/Info", request, api.BlobReply).info
        except RefusedError:
            return None

    def read(self, digest: str, limit_bytes: int) -> bytes:
        """A blob, cut short soon after the limit: an image's author chooses what its manifest points at."""
        data = bytearray()
        for chunk in self._stream(
            _SERVICES + "content.v1.Content/Read", api.ByDigest(digest=digest), api.Chunk
        ):
            data += chunk.data
            if len(data) > limit_bytes:
                break
        return bytes(data)

    def ingests(self) -> list[api.Ingest]:
        return list(
            self._call(_SERVICES + "content.v1.Content/ListStatuses", api.Empty(), api.Ingests).statuses
        )

    def committed_snapshots(self, snapshotter: str) -> list[str]:
        request = api.BySnapshotter(snapshotter=snapshotter)
        replies = self._stream(_SERVICES + "snapshots.v1.Snapshots/List", request, api.Snapshots)
        return [info.name for reply in replies for info in reply.info if info.kind == api.Snapshots.COMMITTED]

    def subscribe(self) -> Iterator[api.Event]:
        request = api.Filters(filters=[f'namespace=={NAMESPACE},topic~="^/(images|snapshot|content)/"'])
        call: Any = self._channel.unary_stream(
            _SERVICES + "events.v1.Events/Subscribe", _serialise, api.Event.FromString
        )
        events: Iterator[api.Event] = call(request, metadata=_METADATA)
        return events

    def _call(self, method: str, request: Message, reply: type[Reply]) -> Reply:
        call: Any = self._channel.unary_unary(method, _serialise)
        with _translated_errors():
            return reply.FromString(call(request, timeout=TIMEOUT_S, metadata=_METADATA))

    def _stream(self, method: str, request: Message, reply: type[Reply]) -> Iterator[Reply]:
        call: Any = self._channel.unary_stream(method, _serialise)
        with _translated_errors():
            yield from map(reply.FromString, call(request, timeout=TIMEOUT_S, metadata=_METADATA))


def _serialise(message: Message) -> bytes:
    return message.SerializeToString()


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise _ERRORS.get(error.code(), RefusedError)(error.details()) from None
