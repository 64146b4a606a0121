"""What tests can do with a cluster, whichever way it was made."""

import contextlib
import json
import os
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.cluster import images, programs, registry, shell
from tests.cluster.programs import STATE
from tests.cluster.shell import wait_until


@dataclass(frozen=True)
class Node:
    rate_mbps: float = 100  # from the registry; all other traffic is unshaped
    discard_unpacked_layers: bool = False
    containerd: str = "1.6"  # or "1.7" or "2"; kind runs its node image's version instead
    parallel_pulls: bool = False
    max_pods: int = 110
    allocatable_cpu_m: int | None = None  # None: all of the machine's

    def kubelet_settings(self, machine_cpus):
        settings = {"serializeImagePulls": not self.parallel_pulls, "maxPods": self.max_pods}
        if self.allocatable_cpu_m is not None:
            settings["systemReserved"] = {"cpu": f"{1000 * machine_cpus - self.allocatable_cpu_m}m"}
        return settings


class Cluster(ABC):
    """All state is on disk or in the cluster, so another process can attach to a running one."""

    backend: str
    registry: str  # HOST:PORT, plain HTTP
    kubeconfig = STATE / "admin.conf"
    logs = STATE / "logs"

    def __init__(self, specs):
        self.nodes = [self._node_name(number) for number in range(1, len(specs) + 1)]
        self.specs = dict(zip(self.nodes, specs, strict=True))

    # Commands

    def environment(self):
        return {"PATH": programs.search_path(), "HOME": str(Path.home()), "KUBECONFIG": str(self.kubeconfig)}

    def run(self, *argv, **options):
        """Run a command where the API server and the registry can be reached."""
        return shell.run(*self.command_prefix(), *argv, env=self.environment(), **options)

    def on_node(self, node, *argv, **options):
        return shell.run(*self.command_prefix(node), *argv, env=self.environment(), **options)

    def kubectl(self, *args, **options):
        return self.run("kubectl", "--cache-dir", STATE / "kubectl", *args, **options)

    def helm(self, *args, **options):
        return self.run("helm", *args, **options)

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "--output", "json"))

    def apply(self, *objects):
        document = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--filename", "-", input=json.dumps(document))

    def fetch(self, namespace, target, path):
        """GET a path from "pods/NAME:PORT" or "services/NAME:PORT", through the API server."""
        return self.kubectl("get", "--raw", f"/api/v1/namespaces/{namespace}/{target}/proxy{path}")

    def network(self):
        """A context in which this thread, and those that it starts, reach the API server."""
        return contextlib.nullcontext()

    # Images

    def push_image(self, name, layers, command=images.SLEEP_UNTIL_STOPPED):
        """Put a synthetic image in the registry and return its full reference."""
        return self._push(name, images.build(layers, command))

    def push_archive(self, path, name):
        return self._push(name, images.read_archive(path))

    def _push(self, name, image):
        registry.Storage(STATE / "registry").add(name, image)
        return f"{self.registry}/{name}"

    def load_archive(self, path, nodes=None):
        """Import an image archive into nodes, under the name that it carries, with no download."""

        def load(node):
            self.on_node(node, "ctr", "--namespace", "k8s.io", "images", "import", "-", input=Path(path))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(load, nodes or self.nodes))

    def _load_image(self, image, name, nodes=None):
        archive = STATE / "load.tar"
        images.write_archive(image, name, archive)
        self.load_archive(archive, nodes)
        archive.unlink()

    def load_scheduler_image(self, nodes=None):
        """Give nodes this cluster's kube-scheduler image under its upstream name, and return that name."""
        version = json.loads(self.kubectl("get", "--raw", "/version"))["gitVersion"]
        name = f"registry.k8s.io/kube-scheduler:{version}"
        self._load_scheduler_image(name, nodes or self.nodes)
        return name

    # The registry

    def set_registry(self, *, delay_s=0.0, down=False):
        """Make the registry answer late or refuse connections; with no argument, heal it. Cuts open pulls."""
        self._stop_registry()
        if not down:
            self._start_registry(delay_s)

    def downloads(self):
        return registry.downloads(self._registry_log(), {self._node_ip(node): node for node in self.nodes})

    def downloaded_bytes(self):
        downloads = self.downloads()
        return {node: sum(blob.size_bytes for blob in downloads if blob.node == node) for node in self.nodes}

    # Restarts

    def restart_scheduler(self, config=None):
        """Run the built-in scheduler with a KubeSchedulerConfiguration (a dict or a file); None is stock."""
        if isinstance(config, Path):
            config = yaml.safe_load(config.read_text())
        config = config or {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
        }
        # A lone scheduler would only wait for its predecessor's lease to expire.
        self._restart_scheduler(config | {"leaderElection": {"leaderElect": False}})

    def _wait_for_apiserver(self):
        wait_until(lambda: self.kubectl("get", "--raw", "/readyz"), 120, "the API server")

    def _wait_for_nodes(self):
        def all_ready():
            ready = {
                node["metadata"]["name"]
                for node in self.get("nodes")["items"]
                if not node["spec"].get("taints")
                and any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"]["conditions"])
            }
            return ready >= set(self.nodes)

        wait_until(all_ready, 180, f"all nodes to be ready (logs: {self.logs})", every_s=0.5)
        wait_until(lambda: self.get("serviceaccount", "default"), what="the default service account")

    # What a backend provides

    @classmethod
    @abstractmethod
    def why_unavailable(cls): ...

    @abstractmethod
    def up(self): ...

    @abstractmethod
    def down(self):
        """Remove everything but the logs, also after a half-finished `up` or a killed owner."""

    @abstractmethod
    def command_prefix(self, node=None):
        """The words that make a command run on a node, or with no node beside the control plane."""

    @abstractmethod
    def set_rate(self, node, mbps): ...

    @abstractmethod
    def restart_apiserver(self): ...

    @abstractmethod
    def restart_containerd(self, node): ...

    @abstractmethod
    def restart_kubelet(self, node): ...

    @abstractmethod
    def _restart_scheduler(self, config): ...

    @abstractmethod
    def _load_scheduler_image(self, name, nodes): ...

    @abstractmethod
    def _start_registry(self, delay_s): ...

    @abstractmethod
    def _stop_registry(self): ...

    @abstractmethod
    def _registry_log(self): ...

    @abstractmethod
    def _node_name(self, number): ...

    @abstractmethod
    def _node_ip(self, node): ...
