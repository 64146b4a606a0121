"""A real etcd and kube-apiserver on loopback, with no kubelets or controllers: nodes are bare objects."""

import fcntl
import json
import secrets
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from tests.cluster import programs, wait_until
from tests.cluster.lifecycle import LOCK
from tests.extender.fake_api import write_kubeconfig

CHART = Path(__file__).parents[2] / "charts/ldls"
PATHS = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/default/pods",
    "Secret": "/api/v1/namespaces/default/secrets",
    "NodeInventory": "/apis/ldls.io/v1alpha1/nodeinventories",
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
}


def why_unavailable():
    missing = [
        name for name in ("etcd", "kube-apiserver", "kube-scheduler", "helm") if not programs.find(name)
    ]
    return f"{missing[0]} is missing: run `python -m tests.cluster install`" if missing else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def machine_to_ourselves():
    with LOCK.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class RealApi:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self._etcd_url, self._token = f"http://127.0.0.1:{free_port()}", secrets.token_hex(16)
        self._processes = {}
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        key = ["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", folder / "sa.key"]
        subprocess.run(key, check=True)
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def kubeconfig(self, path, port=None):
        authority = {"certificate-authority": str(self.folder / "apiserver.crt")}
        return write_kubeconfig(path, f"https://127.0.0.1:{port or self.port}", self._token, **authority)

    def create(self, *items):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda item: self._call("POST", PATHS[item["kind"]], item), items))

    def replace(self, item):
        current = self._call("GET", self._path(item))["metadata"]
        self._call("PUT", self._path(item), item | {"metadata": current | item["metadata"]})

    def delete(self, item):
        self._call("DELETE", self._path(item), {"gracePeriodSeconds": 0})

    def restart(self):
        self.stop("kube-apiserver")
        self._start_apiserver()

    def spawn(self, program, *options):
        with (self.folder / f"{program}.log").open("a") as log:
            self._processes[program] = subprocess.Popen([programs.find(program), *options], stderr=log)

    def stop(self, program):
        process = self._processes.pop(program)
        process.kill()
        process.wait()

    def close(self):
        for program in list(self._processes):
            self.stop(program)

    def _start(self):
        self.spawn(
            "etcd",
            *(f"--data-dir={self.folder / 'etcd'}", "--unsafe-no-fsync", "--log-level=error"),
            *(f"--listen-client-urls={self._etcd_url}", f"--advertise-client-urls={self._etcd_url}"),
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )
        self._start_apiserver()
        render = [programs.find("helm"), "template", CHART, "--show-only", "templates/crd.yaml"]
        self.create(yaml.safe_load(subprocess.check_output(render)))
        for path in (PATHS["NodeInventory"], "/api/v1/namespaces/default"):
            wait_until(lambda path=path: self.http.get(path).is_success, what=path)

    def _start_apiserver(self):
        self.spawn(
            "kube-apiserver",
            *(f"--etcd-servers={self._etcd_url}", f"--cert-dir={self.folder}", f"--secure-port={self.port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--token-auth-file={self.folder / 'tokens.csv'}", "--authorization-mode=RBAC"),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",  # these need controllers
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.folder / 'sa.key'}",
            f"--service-account-signing-key-file={self.folder / 'sa.key'}",
        )
        wait_until((self.folder / "apiserver.key").exists, what="the API server's certificate")
        self.http = httpx.Client(
            base_url=f"https://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self.folder / "apiserver.crt"),
            trust_env=False,
            timeout=60,
        )
        wait_until(self._is_ready, what="the API server")

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def _path(self, item):
        return f"{PATHS[item['kind']]}/{item['metadata']['name']}"

    def _call(self, method, path, body=None):
        content = json.dumps(body) if body else None
        response = self.http.request(
            method, path, content=content, headers={"Content-Type": "application/json"}
        )
        assert response.is_success, response.text
        return response.json()
