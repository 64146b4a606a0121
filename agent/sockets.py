"""Finds the runtime that the node's kubelet uses."""

import re
from collections.abc import Callable
from pathlib import Path

from agent.runtime import Runtime, RuntimeUnavailableError

# The stock path comes last: beside a distribution's own containerd, it is usually Docker's.
SOCKETS = {
    "containerd": (
        "/run/k3s/containerd/containerd.sock",  # K3s, RKE2
        "/run/k0s/containerd.sock",
        "/var/snap/microk8s/common/run/containerd.sock",
        "/run/containerd/containerd.sock",  # kind, kubeadm, Talos, managed clusters
    ),
    "docker": ("/run/docker.sock",),
}


class OtherRuntimeError(RuntimeUnavailableError):
    """A runtime answers, but not the one that the Node reports."""


def connect(
    node_runtime: str, host_root: Path, socket: Path | None, open_runtime: Callable[[str, Path], Runtime]
) -> Runtime:
    """`node_runtime` is the Node's containerRuntimeVersion, such as containerd://1.7.24-k3s1."""
    kind = node_runtime.partition("://")[0] or "containerd"
    if kind not in SOCKETS:
        raise RuntimeUnavailableError(f"the node runs {node_runtime}; the agent reads containerd and Docker")
    paths = [host_root / str(path).lstrip("/") for path in ([socket] if socket else SOCKETS[kind])]
    problem = RuntimeUnavailableError(
        f"no socket at {', '.join(map(str, paths))}; mount its directory, or name it with --socket"
    )
    others = []
    for path in paths:
        try:
            if not path.is_socket():
                continue
            runtime = open_runtime(kind, path)
        except (RuntimeUnavailableError, OSError) as error:
            problem = RuntimeUnavailableError(f"{path}: {error}")
            continue
        # While the kubelet's containerd restarts, Docker's still answers, and would report no images.
        if socket or not node_runtime or _release(runtime.name) == _release(node_runtime):
            return runtime
        others.append(f"{runtime.name} at {path}")
        runtime.close()
    if others:
        raise OtherRuntimeError(f"the node runs {node_runtime}, not {' or '.join(others)}; see --socket")
    raise problem


def _release(runtime_name: str) -> list[str]:
    """The kubelet drops a suffix that is not semantic versioning, such as Debian's 1.6.20~ds1."""
    numbers = re.findall(r"\d+", runtime_name.partition("://")[2])[:3]
    return [number.lstrip("0") for number in numbers] + re.findall("k3s", runtime_name)
