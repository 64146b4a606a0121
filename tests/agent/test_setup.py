"""What the agent makes of its flags and its host."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent import host, sockets
from agent.runtime import RuntimeUnavailableError
from ldls import cli

K3S, STOCK = "run/k3s/containerd/containerd.sock", "run/containerd/containerd.sock"


@pytest.fixture
def connect():
    """Connects on a host whose sockets are given as {path: the runtime behind it}."""
    with tempfile.TemporaryDirectory(prefix="ldls-", dir="/tmp") as folder:
        root = Path(folder)

        def on_host(present, node_runtime, flag=None):
            for path in present:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                with socket.socket(socket.AF_UNIX) as listener:
                    listener.bind(str(root / path))

            def open_runtime(_, path):
                path = str(path.relative_to(root))
                return SimpleNamespace(name=present[path], path=path, close=lambda: None)

            return sockets.connect(node_runtime, root, flag, open_runtime).path

        yield on_host


@pytest.mark.parametrize(
    ("path", "own_version", "node_version"),
    [
        (STOCK, "containerd://2.1.1", "containerd://2.1.1"),
        (STOCK, "containerd://1.6.20~ds1", "containerd://1.6.20"),
        (K3S, "containerd://1.7.23-k3s2", "containerd://1.7.23-k3s2"),
        ("run/k0s/containerd.sock", "containerd://1.7.27", "containerd://1.7.27"),
        ("var/snap/microk8s/common/run/containerd.sock", "containerd://1.6.36", "containerd://1.6.36"),
        ("run/docker.sock", "docker://19.03.15", "docker://19.3.15"),
    ],
    ids=["kind", "debian", "k3s-and-rke2", "k0s", "microk8s", "docker"],
)
def test_each_distributions_socket_is_found(connect, path, own_version, node_version):
    assert connect({STOCK: "containerd://1.7.23"} | {path: own_version}, node_version) == path


def test_dockers_containerd_does_not_stand_in_while_k3s_restarts(connect):
    with pytest.raises(sockets.OtherRuntimeError, match=r"the node runs containerd://1\.7\.23-k3s2, not"):
        connect({STOCK: "containerd://1.7.23"}, "containerd://1.7.23-k3s2")


def test_a_named_socket_is_taken_at_its_word(connect):
    assert (
        connect({"opt/c.sock": "containerd://dev"}, "containerd://2.0.0", Path("/opt/c.sock")) == "opt/c.sock"
    )


@pytest.mark.parametrize(
    ("runtime", "cause"), [("containerd://2.0.0", "--socket"), ("cri-o://1.34.0", "cri-o")]
)
def test_no_runtime_is_reported_with_the_cause(connect, runtime, cause):
    with pytest.raises(RuntimeUnavailableError, match=cause):
        connect({}, runtime)


@pytest.mark.parametrize(
    ("files", "ghz"),
    [
        ({"proc/cpuinfo": "cpu MHz\t\t: 1200.5\ncpu MHz\t\t: 2449.998\n"}, 2.45),
        ({"proc/cpuinfo": "BogoMIPS\t: 108.00\n"}, None),
        ({"sys/devices/system/cpu/cpufreq/policy0/cpuinfo_max_freq": "1800000\n"}, 1.8),
        (
            {"sys/devices/system/cpu/cpufreq/policy0/cpuinfo_max_freq": "<unknown>\n", "proc/cpuinfo": ""},
            None,
        ),
    ],
    ids=["virtual-x86", "virtual-arm", "raspberry-pi", "driver-does-not-know"],
)
def test_cpu_speed_comes_from_the_kernel(tmp_path, files, ghz):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host.cpu_ghz(tmp_path) == ghz


@pytest.mark.parametrize(
    ("flags", "kubeconfig", "cause"),
    [
        (["--node-name", ""], None, "NODE_NAME"),
        (["--node-name", "a/b"], None, "--node-name 'a/b'"),
        (["--host-root", "no-such-folder"], None, "--host-root no-such-folder"),
        ([], None, "give --kubeconfig"),
        (["--kubeconfig", "config"], None, "--kubeconfig config"),
        (["--kubeconfig", "config"], "{unclosed", "--kubeconfig config"),
        (["--kubeconfig", "config"], "just text", "--kubeconfig config"),
        (["--kubeconfig", "config"], "clusters: []", "--kubeconfig config"),
    ],
)
def test_bad_flags_get_one_line_and_status_2(tmp_path, monkeypatch, capsys, flags, kubeconfig, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    if kubeconfig:
        (tmp_path / "config").write_text(kubeconfig)
    assert cli.main(["agent", "--node-name", "node", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_agent_loads_no_numpy():
    code = "import sys, agent.service, agent.containerd.runtime, agent.docker.runtime; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "grpc" in modules
    assert "numpy" not in modules
