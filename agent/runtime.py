"""What the agent needs from a container runtime."""

from dataclasses import dataclass
from typing import Protocol

from ldls.formats.inventory import HeldImage


class RuntimeUnavailableError(Exception):
    """The runtime does not answer. The agent looks for it again."""


@dataclass(frozen=True, slots=True)
class Holdings:
    images: tuple[HeldImage, ...]
    snapshots: frozenset[int]
    blobs: frozenset[int]


class Runtime(Protocol):
    """A connection that is subscribed from the start, so that no change falls between a list and a wait.

    Both methods raise RuntimeUnavailableError, after which the connection is of no more use.
    """

    name: str  # as in a Node's containerRuntimeVersion: containerd://1.7.24

    def holdings(self) -> Holdings: ...

    def wait(self, timeout_s: float) -> bool:
        """Block until the holdings may have changed, and say whether they may. Can return early."""

    def close(self) -> None: ...
