"""The kind backend. Its control-plane node is tainted and is not among `nodes`."""

import functools
import json
import os
import shutil
import subprocess

import yaml

from tests.cluster import images, programs, registry
from tests.cluster.interface import Cluster
from tests.cluster.programs import STATE
from tests.cluster.shell import wait_until

NAME = "ldls-test"
CONTROL_PLANE = f"{NAME}-control-plane"
# An idle container owns the registry's address and shapes its traffic, so both outlive registry restarts.
LINK, REGISTRY, DELAY = f"{NAME}-link", f"{NAME}-registry", f"{NAME}-delay"
REGISTRY_IMAGE, PYTHON_IMAGE = "registry:2", "python:3.12-alpine"
SCHEDULER_MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
SCHEDULER_CONFIG = "/etc/kubernetes/scheduler-config.json"
HOSTS = "/etc/containerd/certs.d"


class KindCluster(Cluster):
    backend = "kind"

    @classmethod
    def why_unavailable(cls):
        missing = [name for name in ("kind", "kubectl", "helm") if not programs.find(name)]
        return f"Docker is running, but {', '.join(missing)} not found on the PATH" if missing else None

    @functools.cached_property
    def registry(self):
        return f"{self._node_ip(LINK)}:{registry.PORT}"

    def up(self):
        config = {
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "kind": "Cluster",
            "containerdConfigPatches": [
                f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{HOSTS}"'
            ],
            "nodes": [{"role": "control-plane"}, *({"role": "worker"} for _ in self.nodes)],
        }
        self.run("kind", "create", "cluster", "--name", NAME, "--config", "-", input=json.dumps(config))
        self._start_link()
        (STATE / "registry").mkdir()
        self._start_registry(delay_s=0)
        for node in self.nodes:
            self._configure(node)
        self._load_image(images.build([]), "localhost/busybox:1")  # the layer under every synthetic image
        self._wait_for_nodes()

    def down(self):
        self.run("docker", "rm", "--force", "--volumes", DELAY, REGISTRY, LINK, check=False)
        self.run("kind", "delete", "cluster", "--name", NAME)
        shutil.rmtree(STATE / "registry", ignore_errors=True)

    def environment(self):
        return os.environ | super().environment()  # Docker's own variables say where its daemon is

    def command_prefix(self, node=None):
        return ["docker", "exec", "--interactive", node] if node else []

    def set_rate(self, node, mbps):
        rate = ["htb", "rate", f"{mbps}mbit", "burst", "256kb", "cburst", "256kb"]
        self.on_node(
            LINK, "tc", "class", "replace", "dev", "eth0", "parent", "1:", "classid", self._class(node), *rate
        )

    def restart_apiserver(self):
        old = self._containers("kube-apiserver")
        self.on_node(CONTROL_PLANE, "crictl", "stop", *old)
        self._wait_for_new("kube-apiserver", old)
        self._wait_for_apiserver()

    def restart_containerd(self, node):
        self.on_node(node, "systemctl", "restart", "containerd")
        wait_until(lambda: self.on_node(node, "crictl", "info"), what=f"containerd on {node}")

    def restart_kubelet(self, node):
        self.on_node(node, "systemctl", "restart", "kubelet")

    def _configure(self, node):
        """kind gives all nodes one kubelet and containerd configuration, so each is edited afterwards."""
        spec = self.specs[node]
        self._write(
            node,
            f"{HOSTS}/{self.registry}/hosts.toml",
            registry.hosts_toml(self.registry, self._node_ip(node)),
        )
        edit = rf"s/\(discard_unpacked_layers *= *\).*/\1{json.dumps(spec.discard_unpacked_layers)}/"
        self.on_node(node, "grep", "discard_unpacked_layers", "/etc/containerd/config.toml")
        self.on_node(node, "sed", "--in-place", edit, "/etc/containerd/config.toml")
        kubelet = yaml.safe_load(self.on_node(node, "cat", "/var/lib/kubelet/config.yaml"))
        kubelet |= spec.kubelet_settings(int(self.on_node(node, "nproc", "--all")))
        self._write(node, "/var/lib/kubelet/config.yaml", yaml.safe_dump(kubelet))
        self.restart_containerd(node)
        self.restart_kubelet(node)

    def _start_link(self):
        node_image = self.run(
            "docker", "inspect", "--format", "{{.Config.Image}}", CONTROL_PLANE
        ).strip()  # has tc
        options = ["--network", "kind", "--cap-add", "NET_ADMIN", "--entrypoint", "sleep"]
        self.run("docker", "run", "--detach", "--name", LINK, *options, node_image, "infinity")
        self.on_node(LINK, "tc", "qdisc", "add", "dev", "eth0", "root", "handle", "1:", "htb")
        for node in self.nodes:
            self.set_rate(node, self.specs[node].rate_mbps)
            match = ["u32", "match", "ip", "dst", f"{self._node_ip(node)}/32", "flowid", self._class(node)]
            self.on_node(
                LINK,
                "tc",
                "filter",
                "add",
                "dev",
                "eth0",
                "parent",
                "1:",
                "protocol",
                "ip",
                "prio",
                "1",
                *match,
            )

    def _class(self, node):
        return f"1:{self.nodes.index(node) + 1}"

    def _restart_scheduler(self, config):
        connection = config.get("clientConnection", {}) | {"kubeconfig": "/etc/kubernetes/scheduler.conf"}
        self._write(CONTROL_PLANE, SCHEDULER_CONFIG, json.dumps(config | {"clientConnection": connection}))
        old = self._containers("kube-scheduler")
        pod = yaml.safe_load(self.on_node(CONTROL_PLANE, "cat", SCHEDULER_MANIFEST))
        (container,) = pod["spec"]["containers"]
        if f"--config={SCHEDULER_CONFIG}" not in container["command"]:
            # --leader-elect would override the file.
            flags = [word for word in container["command"] if not word.startswith("--leader-elect")]
            container["command"] = [*flags, f"--config={SCHEDULER_CONFIG}"]
            container["volumeMounts"].append(
                {"name": "config", "mountPath": SCHEDULER_CONFIG, "readOnly": True}
            )
            pod["spec"]["volumes"].append(
                {"name": "config", "hostPath": {"path": SCHEDULER_CONFIG, "type": "File"}}
            )
        # The kubelet replaces a static pod whose manifest has changed, with no crash back-off.
        pod["metadata"].setdefault("annotations", {})["ldls.io/replaces"] = " ".join(old)
        self._write(CONTROL_PLANE, SCHEDULER_MANIFEST, yaml.safe_dump(pod))
        self._wait_for_new("kube-scheduler", old)
        probe = ["curl", "--fail", "--insecure", "https://127.0.0.1:10259/readyz"]
        wait_until(lambda: self.on_node(CONTROL_PLANE, *probe), what="the scheduler")

    def _load_scheduler_image(self, name, nodes):
        for node in nodes:  # the node image brings it; pull it if that has changed
            self.on_node(node, "sh", "-c", 'crictl inspecti "$0" || crictl pull "$0"', name)

    def _start_registry(self, delay_s):
        port = registry.PORT_BEHIND_DELAY if delay_s else registry.PORT
        (STATE / "registry.json").write_text(json.dumps(registry.config("/storage", port)))
        mounts = [
            f"--volume={STATE / 'registry'}:/storage:ro",
            f"--volume={STATE / 'registry.json'}:/config.json:ro",
        ]
        self._start_beside_link(REGISTRY, port, *mounts, REGISTRY_IMAGE, "serve", "/config.json")
        if delay_s:
            proxy = ["python", "-c", registry.DELAY_PROXY.read_text(), registry.PORT, port, delay_s]
            self._start_beside_link(DELAY, registry.PORT, PYTHON_IMAGE, *proxy)

    def _start_beside_link(self, name, port, *arguments):
        self.run("docker", "run", "--detach", "--name", name, "--network", f"container:{LINK}", *arguments)
        probe = f"echo </dev/tcp/127.0.0.1/{port}"
        wait_until(lambda: self.on_node(LINK, "bash", "-c", probe), what=f"{name} to listen")

    def _stop_registry(self):
        (self.logs / "registry.log").write_text(self._registry_log())
        self.run("docker", "rm", "--force", "--volumes", DELAY, REGISTRY, check=False)

    def _registry_log(self):
        earlier = self.logs / "registry.log"
        current = subprocess.run(["docker", "logs", REGISTRY], capture_output=True, text=True).stderr
        return (earlier.read_text() if earlier.exists() else "") + current

    def _node_name(self, number):
        return f"{NAME}-worker{number if number > 1 else ''}"

    def _node_ip(self, node):
        return self.run(
            "docker", "inspect", "--format", "{{.NetworkSettings.Networks.kind.IPAddress}}", node
        ).strip()

    def _write(self, node, path, content):
        self.on_node(node, "sh", "-c", 'mkdir -p "$(dirname "$0")" && cat >"$0"', path, input=content)

    def _containers(self, name):
        return self.on_node(CONTROL_PLANE, "crictl", "ps", "--quiet", "--name", name).split()

    def _wait_for_new(self, name, old):
        wait_until(lambda: set(self._containers(name)) - set(old), 180, f"a new {name}")
