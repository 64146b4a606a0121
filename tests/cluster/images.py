"""Synthetic OCI images. Blobs are generated once and kept in the cache, named by digest."""

import functools
import gzip
import hashlib
import io
import json
import platform
import random
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.cluster import programs
from tests.cluster.shell import run

BLOBS = programs.CACHE / "blobs"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"
ARCHITECTURE = "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64"
# A container's first process ignores SIGTERM unless it handles it.
SLEEP_UNTIL_STOPPED = ("sh", "-c", "trap 'exit 0' TERM; sleep 1000000 & wait")
EMPTY_LAYER_BYTES = 110  # a compressed tar header and trailer


@dataclass(frozen=True)
class Layer:
    """Random bytes that compress to about `size_bytes`. Equal layers are one blob."""

    name: str
    size_bytes: int

    @property
    def digest(self):
        return _random_layer(self).digest


@dataclass(frozen=True)
class Packed:
    """A layer in the cache."""

    digest: str
    diff_id: str


@dataclass(frozen=True)
class Image:
    digest: str  # of the manifest
    blobs: tuple[str, ...]  # digests of the config and the layers


def blob_path(digest):
    return BLOBS / digest.removeprefix("sha256:")


def store(content):
    """Put bytes in the cache and return their digest."""
    digest = _digest(content)
    if not blob_path(digest).exists():
        _write_atomically(blob_path(digest), content)
    return digest


def build(layers, command=SLEEP_UNTIL_STOPPED):
    """A runnable image: busybox, then the given layers."""
    return _assemble([_busybox_layer(), *map(_random_layer, layers)], command)


def of_program(program):
    """An image with one of this machine's Go programs in /usr/local/bin."""
    # conda-forge's builds use no shared library, but still start through the system's loader.
    loaders = [*Path("/lib64").glob("ld-linux-*"), *Path("/lib").glob("ld-linux-aarch64*")]
    files = {f"usr/local/bin/{program.name}": program} | {str(path)[1:]: path for path in loaders}
    layer = _cached_layer(
        f"{program} {program.stat().st_mtime}",
        lambda: _tar({name: path.read_bytes() for name, path in files.items()}),
    )
    return _assemble([layer], [program.name])


def write_archive(image, name, path):
    """Write an OCI archive that containerd imports under `name`."""
    manifest = _descriptor(MANIFEST_TYPE, image.digest) | {"annotations": {"io.containerd.image.name": name}}
    files = {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode(),
    }
    for digest in (image.digest, *image.blobs):
        files[f"blobs/{digest.replace(':', '/')}"] = blob_path(digest).read_bytes()
    path.write_bytes(_tar(files))


def read_archive(path):
    """Copy the one image of an OCI archive into the cache."""
    with tarfile.open(path) as archive:

        def read(digest):
            return archive.extractfile(f"blobs/{digest.replace(':', '/')}").read()

        (entry,) = json.load(archive.extractfile("index.json"))["manifests"]
        content = read(entry["digest"])
        manifest = json.loads(content)
        parts = [manifest["config"], *manifest["layers"]]
        return Image(store(content), tuple(store(read(part["digest"])) for part in parts))


def _assemble(layers, command):
    config = {
        "architecture": ARCHITECTURE,
        "os": "linux",
        "config": {"Cmd": list(command), "Env": ["PATH=/usr/local/bin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
    }
    config_digest = store(json.dumps(config).encode())
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": _descriptor(CONFIG_TYPE, config_digest),
        "layers": [_descriptor(LAYER_TYPE, layer.digest) for layer in layers],
    }
    return Image(store(json.dumps(manifest).encode()), (config_digest, *(layer.digest for layer in layers)))


def _descriptor(media_type, digest):
    return {"mediaType": media_type, "digest": digest, "size": blob_path(digest).stat().st_size}


def _random_layer(layer):
    def make_tar():
        generator = random.Random(layer.name)
        size_bytes = max(0, layer.size_bytes - EMPTY_LAYER_BYTES)
        step = 1 << 24  # randbytes cannot make 256 MiB at once
        chunks = (generator.randbytes(min(step, size_bytes - done)) for done in range(0, size_bytes, step))
        return _tar({f"data/{generator.getrandbits(64):x}": b"".join(chunks)})

    # Deflate would slowly find that it can only store random bytes. In a small layer, tar's padding matters.
    return _cached_layer(repr(layer), make_tar, compresslevel=0 if layer.size_bytes > 10_000_000 else 1)


@functools.cache
def _busybox_layer():
    return _cached_layer("busybox", _busybox_tar)


def _busybox_tar():
    with tempfile.TemporaryDirectory() as folder:
        if programs.docker_is_running():  # the host may not be Linux
            container = run("docker", "create", "busybox:musl").strip()
            busybox = Path(folder, "busybox")
            run("docker", "cp", "--follow-link", f"{container}:/bin/busybox", busybox)
            run("docker", "rm", container)
            applets = run("docker", "run", "--rm", "busybox:musl", "busybox", "--list")
        else:
            busybox = programs.find("busybox")
            applets = run(busybox, "--list")
        links = {f"bin/{name}": "busybox" for name in applets.split() if name != "busybox"}
        return _tar({"bin/busybox": busybox.read_bytes()}, links)


def _cached_layer(recipe, make_tar, compresslevel=1):
    note = BLOBS / f"{hashlib.sha256(recipe.encode()).hexdigest()}.json"
    if not note.exists():
        tar = make_tar()
        digest = store(gzip.compress(tar, compresslevel, mtime=0))
        _write_atomically(note, json.dumps({"digest": digest, "diff_id": _digest(tar)}).encode())
    return Packed(**json.loads(note.read_text()))


def _tar(files, links=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()


def _digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def _write_atomically(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).chmod(0o644)
    Path(file.name).replace(path)
