"""Docker Engine as a Runtime. Its API shows no pulls in progress, so it gives no speeds."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException, NotFound

from agent.docker.layers import estimate_layers
from agent.events import Events
from agent.runtime import Holdings, RuntimeUnavailableError
from ldls.formats.inventory import HeldImage
from ldls.images import reference
from ldls.images.layers import Layer, key_of

TIMEOUT_S = 20


class Docker:
    def __init__(self, socket: Path) -> None:
        with _translated_errors():
            self._client: Any = docker.APIClient(f"unix://{socket}", version="auto", timeout=TIMEOUT_S)
            self.name = f"docker://{self._client.version()['Version']}"
            self._stream = self._client.events(filters={"type": "image"}, decode=True)
        self._events = Events(self._stream)
        self._layers: dict[str, tuple[Layer, ...]] = {}  # by image ID

    def close(self) -> None:
        with suppress(OSError, AttributeError):  # the package's way of saying that the stream is gone
            self._stream.close()
        self._client.close()

    def holdings(self) -> Holdings:
        known, self._layers = self._layers, {}
        images = []
        with _translated_errors():
            for entry in sorted(self._client.images(), key=lambda entry: str(entry["Id"])):
                with suppress(NotFound):  # removed since it was listed
                    layers = known.get(entry["Id"]) or self._read_layers(entry["Id"])
                    self._layers[entry["Id"]] = layers
                    images.append(_held(entry, layers))
        # Docker's layer store is keyed by chain ID too, and keeps no blobs.
        snapshots = frozenset(layer.chain for image in images for layer in image.layers)
        return Holdings(tuple(images), snapshots, frozenset())

    def wait(self, timeout_s: float) -> bool:
        return bool(self._events.take(timeout_s))

    def _read_layers(self, image_id: str) -> tuple[Layer, ...]:
        details = self._client.inspect_image(image_id)
        steps = [(step["CreatedBy"], step["Size"]) for step in reversed(self._client.history(image_id) or [])]
        return estimate_layers(details["RootFS"].get("Layers") or [], steps, details["Size"])


def _held(entry: dict[str, Any], layers: tuple[Layer, ...]) -> HeldImage:
    # Docker shortens names, and calls a dangling image <none>:<none>.
    names = sorted([*(entry.get("RepoTags") or ()), *(entry.get("RepoDigests") or ())])
    parsed = [found for name in names if (found := reference.try_parse(name))]
    tags = tuple(found.tagged for found in parsed if not found.digest)
    return HeldImage(
        tags, tuple(dict.fromkeys(key_of(found.digest) for found in parsed if found.digest)), layers
    )


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise RuntimeUnavailableError(str(error)) from None
