"""Builds the real Dockerfile into image archives, cached by the content of the source.

With a Docker daemon this is `docker build`. Without one, buildah builds on a base image that debootstrap
makes, so that no container registry is needed.
"""

import fcntl
import functools
import hashlib
import os
import resource
import shutil
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.cluster import programs
from tests.cluster.shell import run

ROOT = Path(__file__).parents[2]
FOLDER = programs.CACHE / "ldls-images"
SOURCES = ["Dockerfile", ".dockerignore", "pyproject.toml", "deploy", "ldls", "agent", "extender", "sim"]
BASE = "localhost/ldls-base:bookworm"
BASE_CLUTTER = ["var/cache/apt", "var/lib/apt", "usr/share/doc", "usr/share/locale", "usr/share/man"]
KEPT_BUILDS = 4


@dataclass(frozen=True)
class Build:
    tag: str

    def name(self, target):
        return f"localhost/ldls-{target}:{self.tag}"

    def archive(self, target):
        return FOLDER / "builds" / self.tag / f"{target}.tar"


@functools.cache
def build():
    """The agent and extender images of this checkout."""
    (FOLDER / "builds").mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        built = Build(f"dev-{_source_hash()}")
        for target in ("agent", "extender"):
            archive = built.archive(target)
            if not archive.exists():
                archive.parent.mkdir(exist_ok=True)
                partial = archive.with_suffix(".partial")
                partial.unlink(missing_ok=True)
                builder = _with_docker if programs.docker_is_running() else _with_buildah
                builder(target, built.name(target), partial)
                partial.rename(archive)
        archive.parent.touch()
        for old in sorted((FOLDER / "builds").iterdir(), key=os.path.getmtime)[:-KEPT_BUILDS]:
            shutil.rmtree(old)
    return built


def _source_hash():
    digest = hashlib.sha256()
    for source in SOURCES:
        for path in [ROOT / source, *sorted((ROOT / source).rglob("*"))]:
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(f"{path.relative_to(ROOT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:12]


def _with_docker(target, name, archive):
    run("docker", "build", "--target", target, "--tag", name, ROOT)
    run("docker", "save", "--output", archive, name)


def _with_buildah(target, name, archive):
    if not _buildah("images", "--quiet", BASE, check=False):
        _make_base()
    # buildah otherwise raises these limits, which takes a capability that containers often lack.
    limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    flags = [f"--ulimit={limit}={resource.getrlimit(key)[1]}" for limit, key in limits.items()]
    # pip in the build trusts what this machine trusts.
    flags += [f"--volume={ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"]
    flags += ["--layers", "--pull=never", "--network=host", f"--build-arg=BASE={BASE}", _policy()]
    _buildah("build", *flags, f"--target={target}", f"--tag={name}", ROOT)
    _buildah("push", _policy(), "--quiet", name, f"docker-archive:{archive}:{name}")


def _make_base():
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        root = Path(folder) / "root"
        run(programs.find("debootstrap"), "--variant=minbase", "--include=python3-venv", "bookworm", root)
        for clutter in BASE_CLUTTER:
            shutil.rmtree(root / clutter)
        container = _buildah("from", _policy(), "scratch").strip()
        _buildah("add", container, root, "/")
        _buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
        _buildah("commit", _policy(), "--rm", container, BASE)


def _policy():
    """Images never leave this machine, so there are no signatures to check."""
    policy = FOLDER / "policy.json"
    policy.write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    return f"--signature-policy={policy}"


def _buildah(*args, check=True):
    storage = [f"--root={FOLDER / 'storage'}", f"--runroot={FOLDER / 'run'}", "--storage-driver=overlay"]
    env = os.environ | {"PATH": programs.search_path()}
    return run(programs.find("buildah"), *storage, *args, check=check, env=env)


if __name__ == "__main__":
    print(build().archive("agent").parent)
