"""The test registry, CNCF Distribution: its settings, its storage and what its log says was downloaded."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from tests.cluster import images

PORT = 5000
PORT_BEHIND_DELAY = 5001
DELAY_PROXY = Path(__file__).with_name("delay_proxy.py")


class Download(NamedTuple):
    node: str
    repository: str
    digest: str
    size_bytes: int


class Storage:
    """Fills a registry's root directory with hard links to cached blobs, so a push takes no time."""

    def __init__(self, folder):
        self.root = folder / "docker/registry/v2"

    def add(self, name, image):
        repository, _, tag = name.partition(":")
        folder = self.root / "repositories" / repository
        for digest in (image.digest, *image.blobs):
            self._add_blob(digest)
        for digest in image.blobs:
            _link(folder / "_layers" / digest.replace(":", "/"), digest)
        _link(folder / "_manifests/revisions" / image.digest.replace(":", "/"), image.digest)
        _link(folder / "_manifests/tags" / (tag or "latest") / "current", image.digest)

    def _add_blob(self, digest):
        cached = images.blob_path(digest)
        target = self.root / "blobs/sha256" / cached.name[:2] / cached.name / "data"
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.parent.stat().st_dev == cached.stat().st_dev:
                target.hardlink_to(cached)
            else:
                shutil.copyfile(cached, target)


def _link(folder, digest):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "link").write_text(digest)


def config(storage_folder, port):
    return {
        "version": "0.1",
        "log": {"level": "info", "formatter": "json", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(storage_folder)}},
        "http": {"addr": f":{port}", "relativeurls": True},
    }


def hosts_toml(address, node_ip):
    """containerd's settings for this registry. The header names the node in the log, even behind a proxy."""
    return f"""server = "http://{address}"
[host."http://{address}"]
capabilities = ["pull", "resolve"]
header = {{"X-Real-Ip" = "{node_ip}"}}
"""


def downloads(log, node_by_ip):
    """The blobs that the nodes' containerds fetched, in the order that they finished."""
    found = []
    for line in log.splitlines():
        if not (line.startswith("{") and line.endswith("}")):
            continue
        entry = json.loads(line)
        if (
            entry.get("msg") == "response completed"
            and entry["http.request.method"] == "GET"
            and entry["http.request.useragent"].startswith("containerd")
            and "/blobs/" in entry["http.request.uri"]
        ):
            repository, _, digest = entry["http.request.uri"].removeprefix("/v2/").partition("/blobs/")
            node = node_by_ip[entry["http.request.remoteaddr"]]
            found.append(Download(node, repository, digest.partition("?")[0], entry["http.response.written"]))
    return found
