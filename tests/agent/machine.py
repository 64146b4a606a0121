"""A node with no kubelet: a real registry, containerd and Docker in private network and mount namespaces."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc

from agent.containerd import api_pb2
from tests.agent import oci
from tests.cluster import programs
from tests.cluster.shell import run, wait_until

REGISTRY = "localhost:5000"  # on the namespace's own loopback
STOCK_SOCKET = "/run/containerd/containerd.sock"


def why_unavailable():
    if os.geteuid() != 0:
        return "containerd needs root"
    folders = [programs.docker_dir(), *map(programs.containerd_dir, programs.CONTAINERD_SUITES)]
    if not all([*folders, programs.find("docker-registry"), programs.find("tc")]):
        return "needs containerd, Docker and a registry: python -m tests.cluster install"
    return None


@contextmanager
def machine():
    # Not pytest's tmp_path: a socket's path has to be short.
    with tempfile.TemporaryDirectory(prefix="ldls-") as folder, ExitStack() as stack:
        yield Machine(Path(folder), stack)


class Machine:
    def __init__(self, folder, stack):
        self.folder = folder
        self.host_root = folder / "host"
        self.host_root.mkdir()
        self._stack = stack
        self._env = {"PATH": programs.search_path(), "HOME": str(folder)}
        script = "mount -t tmpfs tmpfs /run && ip link set lo up mtu 1500 && echo ready && exec cat"
        self._holder = stack.enter_context(
            subprocess.Popen(
                ["unshare", "--net", "--mount", "sh", "-c", script],
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        )
        assert self._holder.stdout.readline() == b"ready\n"
        storage = {"filesystem": {"rootdirectory": str(folder / "registry")}}
        config = folder / "registry.yml"
        config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": REGISTRY}}))
        self.spawn("docker-registry", "serve", config)
        wait_until(lambda: ":5000" in self.run("ss", "-ltn"), what="the registry", every_s=0.05)

    def run(self, *argv):
        return run(*self._inside(argv), env=self._env)

    def spawn(self, *argv):
        with (self.folder / f"{Path(argv[0]).name}.log").open("ab") as log:
            process = subprocess.Popen(self._inside(argv), env=self._env, stdout=log, stderr=log)
        self._stack.callback(stop, process)
        return process

    def set_rate(self, mbps):
        shape = ("tbf", "rate", f"{mbps}mbit", "burst", "256kb", "latency", "100ms")
        self.run("tc", "qdisc", "replace", "dev", "lo", "root", *shape)

    def push(self, name, image):
        """Write an image into the registry's storage, and return its reference."""
        repository, tag = name.split(":")
        root = self.folder / "registry/docker/registry/v2"
        links = root / "repositories" / repository
        _write(links / f"_manifests/tags/{tag}/current/link", image.digest.encode())
        for data in image.blobs:
            digest = oci.digest_of(data)
            _write(root / f"blobs/sha256/{digest[7:9]}/{digest[7:]}/data", data)
            for kind in ("_layers", "_manifests/revisions"):
                _write(links / kind / f"sha256/{digest[7:]}/link", digest.encode())
        return f"{REGISTRY}/{name}"

    def containerd(self, version="1.6", *, discard=False, snapshotter="overlayfs", socket=STOCK_SOCKET):
        return Containerd(self, version, discard, snapshotter, self.host_root / socket[1:])

    def docker(self):
        """Start a Docker daemon, and return its socket."""
        socket, config = self.host_root / "run/docker.sock", self.folder / "docker.json"
        containerd = self.containerd()
        settings = {
            "hosts": [f"unix://{socket}"],
            "containerd": str(containerd.socket),
            "data-root": str(self.folder / "docker"),
            "deprecated-key-path": str(self.folder / "docker-key.json"),
            "bridge": "none",
            **dict.fromkeys(("iptables", "ip-forward", "ip-masq"), False),
        }
        config.write_text(json.dumps(settings))
        self.start_dockerd()
        return socket

    def start_dockerd(self):
        self.dockerd = self.spawn("dockerd", "--config-file", self.folder / "docker.json")
        wait_until((self.host_root / "run/docker.sock").exists, what="Docker's socket", every_s=0.05)

    def _inside(self, argv):
        return ["nsenter", "--target", str(self._holder.pid), "--net", "--mount", *map(str, argv)]


class Containerd:
    def __init__(self, machine, version, discard, snapshotter, socket):
        self.socket = socket
        self._machine = machine
        self._programs = programs.containerd_dir(version)
        self._folder = folder = Path(tempfile.mkdtemp(dir=machine.folder))
        _write(folder / f"hosts/{REGISTRY}/hosts.toml", f'server = "http://{REGISTRY}"\n'.encode())
        images = f'snapshotter = "{snapshotter}"\ndiscard_unpacked_layers = {str(discard).lower()}'
        cni = f'cni = {{conf_dir = "{folder}/cni"}}'
        registry = f'registry = {{config_path = "{folder}/hosts"}}'
        if version == "2":
            cri = f'[plugins."io.containerd.cri.v1.images"]\n{images}\n{registry}\n'
            cri += f'[plugins."io.containerd.cri.v1.runtime"]\n{cni}\n'
            cri += f'[plugins."io.containerd.transfer.v1.local"]\nconfig_path = "{folder}/hosts"\n'
        else:
            cri = f'[plugins."io.containerd.grpc.v1.cri"]\n{cni}\n{registry}\n'
            cri += f'[plugins."io.containerd.grpc.v1.cri".containerd]\n{images}\n'
        (folder / "config.toml").write_text(
            f'version = {3 if version == "2" else 2}\nroot = "{folder}/root"\nstate = "{folder}/state"\n'
            f'disabled_plugins = ["io.containerd.internal.v1.opt"]\ngrpc = {{address = "{socket}"}}\n'
            f'debug = {{level = "debug", format = "json"}}\n{cri}'
        )
        self.start()

    def start(self):
        self.process = self._machine.spawn(
            self._programs / "containerd", "--config", self._folder / "config.toml"
        )
        wait_until(self._serves_cri, timeout_s=30, what="containerd", every_s=0.05)

    def stop(self):
        stop(self.process)

    def ctr(self, *argv):
        return self._machine.run(self._programs / "ctr", "--address", self.socket, "-n", "k8s.io", *argv)

    def pull(self, reference):
        """As the kubelet does it."""
        self._cri("PullImage", reference)

    def remove(self, reference):
        self._cri("RemoveImage", reference)

    def load(self, named_images, *flags):
        """As `kind load` does it."""
        path = self._folder / "archive.tar"
        path.write_bytes(oci.archive(named_images))
        self.ctr("images", "import", "--all-platforms", "--digests", *flags, path)

    def applied_layers(self):
        """The size and seconds of each unpack, by containerd's own clock."""
        lines = (self._machine.folder / "containerd.log").read_text().splitlines()
        entries = [json.loads(line) for line in lines if '"diff applied"' in line]
        return [(entry["size"], entry["d"] / 1e9) for entry in entries]

    def _cri(self, method, reference):
        # Both requests are {1: {1: reference}}.
        spec = api_pb2.ByDigest(digest=reference).SerializeToString()
        assert len(spec) < 128
        with grpc.insecure_channel(f"unix:{self.socket}", [("grpc.use_local_subchannel_pool", 1)]) as channel:
            channel.unary_unary(f"/runtime.v1.ImageService/{method}")(
                bytes([10, len(spec)]) + spec, timeout=120
            )

    def _serves_cri(self):
        try:
            self._cri("ImageStatus", "nothing")
        except grpc.RpcError:
            return False
        return True


def stop(process):
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
