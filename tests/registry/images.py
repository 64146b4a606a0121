"""Small images as a registry stores them, with the layers that a lookup should find."""

import hashlib
import json
from dataclasses import dataclass

from ldls.images.layers import layers_of

OCI = {
    "index": "application/vnd.oci.image.index.v1+json",
    "manifest": "application/vnd.oci.image.manifest.v1+json",
    "config": "application/vnd.oci.image.config.v1+json",
    "layer": "application/vnd.oci.image.layer.v1.tar+zstd",
}
DOCKER = {
    "index": "application/vnd.docker.distribution.manifest.list.v2+json",
    "manifest": "application/vnd.docker.distribution.manifest.v2+json",
    "config": "application/vnd.docker.container.image.v1+json",
    "layer": "application/vnd.docker.image.rootfs.diff.tar.gzip",
}


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def describe(media_type, data):
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


@dataclass
class Image:
    media_type: str
    body: bytes
    blobs: tuple = ()  # the config first
    children: tuple = ()
    layers: tuple = ()

    @property
    def digest(self):
        return digest_of(self.body)


def image(*layer_names, types=OCI):
    blobs = [f"packed {name}".encode() * (position + 1) for position, name in enumerate(layer_names)]
    diff_ids = [digest_of(name.encode()) for name in layer_names]
    config = json.dumps({"os": "linux", "architecture": "amd64", "rootfs": {"diff_ids": diff_ids}}).encode()
    manifest = {
        "schemaVersion": 2,
        "mediaType": types["manifest"],
        "config": describe(types["config"], config),
        "layers": [describe(types["layer"], blob) for blob in blobs],
    }
    layers = layers_of(diff_ids, [(digest_of(blob), len(blob)) for blob in blobs])
    return Image(types["manifest"], json.dumps(manifest).encode(), (config, *blobs), layers=layers)


def index(by_platform, types=OCI):
    entries = [
        describe(child.media_type, child.body)
        | {"platform": dict(zip(("os", "architecture", "variant"), platform.split("/"), strict=False))}
        for platform, child in by_platform.items()
    ]
    body = json.dumps({"schemaVersion": 2, "mediaType": types["index"], "manifests": entries}).encode()
    return Image(types["index"], body, children=tuple(by_platform.values()))
