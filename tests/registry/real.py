"""The real registry on loopback. Instances share one folder, so what the open one takes, all serve."""

import socket
import subprocess
import time
import urllib.request

import yaml

from tests.registry.images import digest_of
from tests.registry.mock import USER
from tests.registry.pki import ISSUER, SERVICE

PASSWORD_BCRYPT = "$2b$04$ZQ0/RFJjrbQOjv3c0ldHMOJJZTOq8cSRyfMk8rbliFkj1l.p.zLTe"
START_TIMEOUT_S = 60


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RealRegistry:
    """With `auth` ("basic" or "token") it speaks TLS; without, plain HTTP."""

    def __init__(self, program, folder, pki, auth=None, writer=None):
        self.port, self.token_port = free_port(), free_port()
        self.host, self._writer = f"127.0.0.1:{self.port}", writer or self
        self.flags = ["--registry-plain-http", self.host]
        storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
        config = {"version": 0.1, "storage": storage, "http": {"addr": self.host}}
        if auth:
            config["http"]["tls"] = {"certificate": str(pki.cert_file), "key": str(pki.key_file)}
            self.flags = ["--registry-allow-local", self.host, "--registry-ca", str(pki.ca_file)]
        if auth == "basic":
            (folder / "htpasswd").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
        if auth == "token":
            realm_host = f"127.0.0.1:{self.token_port}"
            token = {"realm": f"https://{realm_host}/token", "service": SERVICE, "issuer": ISSUER}
            config["auth"] = {"token": token | {"rootcertbundle": str(pki.ca_file)}}
            self.flags += ["--registry-allow-local", realm_host]
        (folder / f"{auth}.yaml").write_text(yaml.safe_dump(config))
        self._log = folder / f"{auth}.log"
        with self._log.open("w") as log:
            command = [program, "serve", folder / f"{auth}.yaml"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env={})

    def wait(self):
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while "listening on" not in self._log.read_text():
            assert self._process.poll() is None, self._log.read_text()
            assert time.monotonic() < deadline_s, self._log.read_text()
            time.sleep(0.05)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def push(self, repository, tag, image):
        base = f"http://{self._writer.host}/v2/{repository}"
        for child in image.children:
            self.push(repository, child.digest, child)
        for blob in image.blobs:
            upload = _send("POST", f"{base}/blobs/uploads/")["Location"]
            _send("PUT", f"{upload}&digest={digest_of(blob)}", blob)
        _send("PUT", f"{base}/manifests/{tag}", image.body, image.media_type)


def _send(method, url, body=b"", media_type="application/octet-stream"):
    request = urllib.request.Request(url, body, {"Content-Type": media_type}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.headers
