"""Docker config files, and which of their logins apply to an image, by the kubelet's rules."""

import base64
import binascii
import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import zip_longest

import msgspec

from ldls.errors import InputError
from ldls.images.reference import DOCKER_HUB

MAX_SECRET_BYTES = 2**20  # Kubernetes' own limit
HUB_API_HOST = "registry-1.docker.io"
_HUB_ALIASES = ("index.docker.io", HUB_API_HOST)


@dataclass(frozen=True, slots=True, repr=False)  # no repr, so that no log line or traceback shows one
class Credential:
    username: str = ""
    password: str = ""
    identity_token: str = ""  # traded for an access token
    registry_token: str = ""  # sent as it is


class Login(msgspec.Struct):
    """One entry of `auths`."""

    username: str | None = None
    password: str | None = None
    auth: str | None = None
    identitytoken: str | None = None
    registrytoken: str | None = None

    def credential(self, where: str) -> Credential | None:
        username, password = self.username or "", self.password or ""
        if self.auth:
            try:
                username, password = base64.b64decode(self.auth + "==").decode().split(":", 1)
            except (binascii.Error, ValueError):
                raise InputError(f"{where}: `auth` must be the base64 of USER:PASSWORD") from None
            password = password.removesuffix("\n")  # left by `echo USER:PASSWORD | base64`
        credential = Credential(username, password, self.identitytoken or "", self.registrytoken or "")
        return None if credential == Credential() else credential


class DockerConfig(msgspec.Struct, rename="camel"):
    auths: dict[str, Login] | None = None
    creds_store: str | None = None
    cred_helpers: dict[str, str] | None = None


def decode_docker_config(data: bytes, where: str) -> DockerConfig:
    """Reads `.dockerconfigjson`, `config.json`, or `.dockercfg`, which is the `auths` object alone."""
    if len(data) > MAX_SECRET_BYTES:
        raise InputError(f"{where}: over the limit of {MAX_SECRET_BYTES // 2**20} MiB for a pull secret")
    try:
        document = json.loads(data)
        if isinstance(document, dict) and "auths" not in document and any(map(_is_login, document.values())):
            document = {"auths": document}
        return msgspec.convert(document, DockerConfig)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        fix = "make one with `kubectl create secret docker-registry`"
        raise InputError(f"{where}: not a Docker config ({error}); {fix}") from None


def _is_login(value: object) -> bool:
    return isinstance(value, dict) and ("auth" in value or "password" in value)


def split_server(server: str) -> tuple[str, str]:
    """The host and repository prefix of a key such as https://index.docker.io/v1/."""
    host, _, path = server.removeprefix("https://").removeprefix("http://").partition("/")
    if f"{path}/".startswith(("v1/", "v2/")):
        path = path[3:]
    host = host.lower()
    return (DOCKER_HUB if host in _HUB_ALIASES else host), path


class Keyring:
    def __init__(self, entries: Iterable[tuple[str, Credential]] = ()) -> None:
        keyed = ((split_server(server), credential) for server, credential in entries)
        # Reverse order puts longer paths first, and names before globs.
        self._entries = sorted(keyed, key=lambda entry: entry[0], reverse=True)

    @classmethod
    def of(cls, config: DockerConfig, where: str) -> "Keyring":
        logins = (config.auths or {}).items()
        found = (
            (server, login.credential(f"{where}: {split_server(server)[0]}")) for server, login in logins
        )
        return cls((server, credential) for server, credential in found if credential)

    def matching(self, host: str, repository: str) -> list[Credential]:
        return [
            credential
            for (pattern, prefix), credential in self._entries
            if _host_matches(pattern, host) and repository.startswith(prefix)
        ]


def _host_matches(pattern: str, host: str) -> bool:
    if pattern == host:
        return True
    (pattern, pattern_port), (host, port) = pattern.partition(":")[::2], host.partition(":")[::2]
    labels = zip_longest(host.split("."), pattern.split("."))
    return pattern_port == port and all(label and glob and fnmatchcase(label, glob) for label, glob in labels)
