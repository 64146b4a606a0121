"""Where credentials come from: mounted Secrets, pods' own Secrets, and a user's Docker login."""

import asyncio
import logging
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from extender.registry.caches import Flights, Lru
from extender.registry.keyring import Credential, DockerConfig, Keyring, decode_docker_config, split_server
from ldls.errors import InputError
from ldls.formats.files import read_bytes
from ldls.images.reference import DOCKER_HUB

RELOAD_S = 5.0
POD_SECRET_LIFETIME_S = 60.0
CACHED_POD_SECRET_BYTES = 4 * 2**20
HELPER_TIMEOUT_S = 20.0

SecretReader = Callable[[str, str], bytes | None]
log = logging.getLogger(__name__)


class Logins(Protocol):
    async def matching(self, host: str, repository: str, secrets: Sequence[str]) -> list[Credential]:
        """`host` is in `split_server`'s form. `secrets` are the pod's own, as NAMESPACE/NAME."""


def read_config(file: Path) -> DockerConfig:
    return decode_docker_config(read_bytes(file), str(file))


class MountedSecrets:
    """Files that the kubelet rewrites when a Secret is rotated."""

    def __init__(self, paths: Sequence[Path], clock: Callable[[], float]) -> None:
        self._paths, self._clock = paths, clock
        self._keyrings = {file: Keyring.of(read_config(file), str(file)) for file in self._files()}
        self._read_at_s = clock()

    async def matching(self, host: str, repository: str, secrets: Sequence[str]) -> list[Credential]:
        if self._clock() - self._read_at_s >= RELOAD_S:
            self._read_at_s = self._clock()
            self._keyrings = {file: self._reread(file) for file in self._files()}
        return [found for ring in self._keyrings.values() for found in ring.matching(host, repository)]

    def _files(self) -> list[Path]:
        files = [path for path in self._paths if not path.is_dir()]
        for folder in filter(Path.is_dir, self._paths):
            files += [
                file
                for file in sorted([*folder.glob("*"), *folder.glob("*/*")])
                if file.name.endswith((".dockerconfigjson", ".dockercfg", ".json"))
                # The kubelet keeps a second copy of each file under ..data.
                and not str(file.relative_to(folder)).startswith("..")
            ]
        return files

    def _reread(self, file: Path) -> Keyring:
        try:
            return Keyring.of(read_config(file), str(file))
        except InputError as error:
            log.warning("%s; keeping its last good content", error)
            return self._keyrings.get(file, Keyring())


class PodSecrets:
    """A pod's imagePullSecrets, read one by one from the API server and used for that pod's lookups only."""

    def __init__(self, read_secret: SecretReader, clock: Callable[[], float]) -> None:
        self._read_secret, self._clock = read_secret, clock
        self._cache: Lru[str, tuple[Keyring, float, int]] = Lru(CACHED_POD_SECRET_BYTES, lambda kept: kept[2])
        self._reads: Flights[str, Keyring] = Flights()

    async def matching(self, host: str, repository: str, secrets: Sequence[str]) -> list[Credential]:
        keyrings = await asyncio.gather(*map(self._keyring, secrets))
        return [found for ring in keyrings for found in ring.matching(host, repository)]

    async def _keyring(self, secret: str) -> Keyring:
        if (kept := self._cache.touch(secret)) and self._clock() < kept[1]:
            return kept[0]
        return await self._reads.join(secret, lambda: self._read(secret))

    async def _read(self, secret: str) -> Keyring:
        namespace, _, name = secret.partition("/")
        keyring, data = Keyring(), None
        try:
            if data := await asyncio.to_thread(self._read_secret, namespace, name):
                keyring = Keyring.of(decode_docker_config(data, secret), secret)
        except Exception as error:  # as the kubelet does, go on without it; the text may quote the Secret
            log.warning("cannot use pull secret %r: %s", secret, type(error).__name__)
        weight_bytes = 1024 + len(data or b"")
        self._cache.put(secret, (keyring, self._clock() + POD_SECRET_LIFETIME_S, weight_bytes))
        return keyring


class _HelperReply(msgspec.Struct, rename="pascal"):
    username: str
    secret: str


class DockerLogin:
    """What `docker login` stored. Only this source runs credential helpers; a Secret's are ignored."""

    def __init__(self) -> None:
        file = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
        config = read_config(file) if file.exists() else DockerConfig()
        self._keyring = Keyring.of(config, str(file))
        self._default_helper = config.creds_store
        self._helpers = {
            split_server(server)[0]: name for server, name in (config.cred_helpers or {}).items()
        }
        self._answers: dict[str, asyncio.Task[list[Credential]]] = {}

    async def matching(self, host: str, repository: str, secrets: Sequence[str]) -> list[Credential]:
        stored = self._keyring.matching(host, repository)
        if not (helper := self._helpers.get(host, self._default_helper)):
            return stored
        if host not in self._answers:
            self._answers[host] = asyncio.create_task(asyncio.to_thread(_ask_helper, helper, host))
        return await asyncio.shield(self._answers[host]) + stored


def _ask_helper(helper: str, host: str) -> list[Credential]:
    program = f"docker-credential-{helper}"
    server = "https://index.docker.io/v1/" if host == DOCKER_HUB else host
    try:
        done = subprocess.run(
            [program, "get"], input=server.encode(), capture_output=True, timeout=HELPER_TIMEOUT_S
        )
        if done.returncode:  # how a helper says that it has no login for this host
            return []
        reply = msgspec.json.decode(done.stdout, type=_HelperReply)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError) as error:
        log.warning("%s failed for %s (%s); going on without it", program, host, type(error).__name__)
        return []
    if reply.username == "<token>":
        return [Credential(identity_token=reply.secret)]
    return [Credential(reply.username, reply.secret)] if reply.secret else []
