"""Each way to install LDLS gives a working command, in a new environment outside the checkout."""

import json
import shutil
import socket
import subprocess
import sys
from urllib.request import Request, urlopen

import pytest

from ldls.formats import inventory
from ldls.images.layers import Layer
from tests.cluster.shell import run, wait_until
from tests.e2e.images import ROOT

IMAGE = "registry.invalid/app:1"


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # by way of the source distribution
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def ldls(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    run(*pip, "install", "--no-compile", request.param(folder), cwd=folder)
    yield folder / "venv/bin/ldls"
    shutil.rmtree(folder)


def snapshot():
    layer = Layer(chain=1, blob=2, size_bytes=500_000_000)
    disk = {"disk_bytes": 10**11, "disk_free_bytes": 10**11}
    held = {
        "cold": inventory.Inventory(**disk),
        "warm": inventory.Inventory((inventory.HeldImage((IMAGE,), (3,), (layer,)),), frozenset({1}), **disk),
    }
    status = {
        "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
        "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64"},
    }
    nodes = [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status} for name in held
    ]
    return {"kind": "List", "items": [*nodes, *(inventory.to_resource(*pair) for pair in held.items())]}


def test_evaluate_runs_the_shipped_policy(ldls, tmp_path):
    shutil.copy(ROOT / "examples/scenarios/edge.yaml", tmp_path)
    output = run(ldls, "evaluate", "edge.yaml", "--policies=stock,ldls", "--seeds=2", "--json", cwd=tmp_path)
    results = json.loads(output)["policies"]
    assert 0 < results["ldls"]["startup_mean_s"] < results["stock"]["startup_mean_s"]


def test_the_extender_scores_a_snapshot(ldls, tmp_path):
    (tmp_path / "snapshot.json").write_text(json.dumps(snapshot()))
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    pod = {"metadata": {"name": "app", "uid": "1"}, "spec": {"containers": [{"name": "app", "image": IMAGE}]}}
    body = json.dumps({"Pod": pod, "NodeNames": ["cold", "warm"]}).encode()

    def reply():
        assert server.poll() is None
        request = Request(f"http://127.0.0.1:{port}/prioritize", body, {"Content-Type": "application/json"})
        try:
            with urlopen(request) as response:
                return [json.load(response)]
        except OSError:
            return None

    command = [ldls, "extender", "--snapshot=snapshot.json", f"--port={port}", "--no-registry-lookups"]
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            (scores,) = wait_until(reply)
        finally:
            server.terminate()
    assert {score["Host"]: score["Score"] for score in scores if score["Score"]} == {"warm": 10}


def test_make_demo_sets_itself_up_without_torch(tmp_path):
    run("git", "clone", ROOT, tmp_path)
    output = run("make", "demo", f"PYTHON={sys.executable}", "VENV=.venv", cwd=tmp_path)
    assert "stock" in output
    assert "torch" not in run(tmp_path / ".venv/bin/pip", "freeze")
    shutil.rmtree(tmp_path / ".venv")
