"""Images in the shapes that registries and archives really hold, built in memory."""

import gzip
import hashlib
import io
import json
import random
import tarfile
from dataclasses import dataclass, field

from ldls.images.layers import layers_of

OCI = "application/vnd.oci.image."


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def descriptor(data, media_type, **more):
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data), **more}


def tar(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def _zstd(data):
    """One frame of raw blocks (RFC 8878), which needs no compressor."""
    step, frame = 1 << 17, bytearray(b"\x28\xb5\x2f\xfd\x00\x50")
    for start in range(0, len(data), step):
        block = data[start : start + step]
        frame += (len(block) << 3 | (start + step >= len(data))).to_bytes(3, "little") + block
    return bytes(frame)


@dataclass
class Blob:
    data: bytes
    diff_id: str
    media_type: str


def layer(name, size_bytes=1000, compression="gzip", files=1):
    noise = random.Random(name)
    plain = tar({f"{name}/{number}": noise.randbytes(size_bytes // files) for number in range(files)})
    if compression is None:
        return Blob(plain, digest_of(plain), OCI + "layer.v1.tar")
    data = _zstd(plain) if compression == "zstd" else gzip.compress(plain, 1, mtime=0)
    return Blob(data, digest_of(plain), f"{OCI}layer.v1.tar+{compression}")


@dataclass
class Image:
    top: dict  # descriptor of the manifest or index
    blobs: list = field(repr=False)
    layers: tuple  # as the agent should report them

    @property
    def digest(self):
        return self.top["digest"]


def image(*layers, architecture="amd64", os="linux"):
    diff_ids = [blob.diff_id for blob in layers]
    history = [step for _ in layers for step in ({"created_by": "COPY . /"}, _ENV_STEP)]
    rootfs = {"type": "layers", "diff_ids": diff_ids}
    config = _json(
        {"architecture": architecture, "os": os, "config": {}, "rootfs": rootfs, "history": history}
    )
    entries = [descriptor(blob.data, blob.media_type) for blob in layers]
    media_type = OCI + "manifest.v1+json"
    described = descriptor(config, OCI + "config.v1+json")
    manifest = _json({"schemaVersion": 2, "mediaType": media_type, "config": described, "layers": entries})
    return Image(
        descriptor(manifest, media_type, platform={"os": os, "architecture": architecture}),
        [manifest, config, *(blob.data for blob in layers)],
        layers_of(diff_ids, [(entry["digest"], entry["size"]) for entry in entries]),
    )


def index(*images):
    media_type = OCI + "index.v1+json"
    data = _json({"schemaVersion": 2, "mediaType": media_type, "manifests": [one.top for one in images]})
    return Image(descriptor(data, media_type), [data, *(blob for one in images for blob in one.blobs)], ())


def archive(named_images):
    """An OCI archive, as `kind load` hands to containerd."""
    tops = [
        one.top | {"annotations": {"io.containerd.image.name": name}} for name, one in named_images.items()
    ]
    blobs = (blob for one in named_images.values() for blob in one.blobs)
    return tar(
        {
            "oci-layout": _json({"imageLayoutVersion": "1.0.0"}),
            "index.json": _json({"schemaVersion": 2, "manifests": tops}),
            **{"blobs/" + digest_of(blob).replace(":", "/"): blob for blob in blobs},
        }
    )


_ENV_STEP = {"created_by": "ENV A=b", "empty_layer": True}


def _json(value):
    return json.dumps(value).encode()
