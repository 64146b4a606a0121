"""The registries.yaml of K3s and RKE2."""

import re
import ssl
from collections.abc import Sequence
from pathlib import Path

import msgspec
import yaml

from extender.registry.hosts import Hosts, Mirror, mirror_url, tls_context
from extender.registry.keyring import Login, split_server
from ldls.errors import InputError
from ldls.formats.files import read_bytes

MAX_FILE_BYTES = 2**20
_GO_GROUP = re.compile(r"\$(?:\{(\w+)\}|(\w+))")


class _Mirror(msgspec.Struct):
    endpoint: list[str] | None = None
    rewrite: dict[str, str] | None = None


class _Auth(Login, rename={"identitytoken": "identity_token"}):
    identitytoken: str | None = None


class _Tls(msgspec.Struct):
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    insecure_skip_verify: bool | None = None


class _Config(msgspec.Struct):
    auth: _Auth | None = None
    tls: _Tls | None = None


class _File(msgspec.Struct):
    mirrors: dict[str, _Mirror | None] | None = None
    configs: dict[str, _Config | None] | None = None


class _TextLoader(yaml.SafeLoader):
    """Keeps scalars as typed: `password: 0123` is not the number 83."""


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def load_registries_yaml(file: Path, hosts: Hosts, ca_files: Sequence[Path]) -> None:
    content = _read(file)
    for registry, mirror in (content.mirrors or {}).items():
        where, mirror = f"{file}: mirrors.{registry}", mirror or _Mirror()
        rewrites = tuple(_rewrite(*rule, f"{where}.rewrite") for rule in (mirror.rewrite or {}).items())
        urls = [mirror_url(text, f"{where}.endpoint") for text in mirror.endpoint or ()]
        hosts.add_mirrors(registry, [Mirror(url, rewrites) for url in urls])
    for server, config in (content.configs or {}).items():
        host, config = split_server(server)[0], config or _Config()
        where = f"{file}: configs.{host}"
        hosts.logins[host] = config.auth.credential(f"{where}.auth") if config.auth else None
        hosts.tls[host] = (
            _tls(config.tls, file, ca_files, f"{where}.tls") if config.tls else hosts.default_tls
        )


def _read(file: Path) -> _File:
    data = read_bytes(file)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{file}: over the limit of {MAX_FILE_BYTES // 2**20} MiB for registries.yaml")
    try:
        return msgspec.convert(yaml.load(data, _TextLoader) or {}, _File, strict=False)
    except (yaml.YAMLError, RecursionError) as error:
        # PyYAML's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        fix = 'save it as UTF-8, indent with spaces, and quote "*" and passwords'
        raise InputError(f"{file}: {place}not valid YAML; {fix}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{file}: not a K3s registries.yaml: {error}") from None


def _rewrite(pattern: str, replacement: str, where: str) -> tuple[re.Pattern[str], str]:
    template = _GO_GROUP.sub(lambda group: rf"\g<{group[1] or group[2]}>", replacement.replace("\\", r"\\"))
    try:
        compiled = re.compile(pattern)
        compiled.sub(template, "")  # finds references to groups that do not exist
    except (re.error, IndexError) as error:
        raise InputError(f"{where}: cannot rewrite {pattern!r} to {replacement!r}: {error}") from None
    return compiled, template


def _tls(settings: _Tls, file: Path, ca_files: Sequence[Path], where: str) -> ssl.SSLContext:
    def mounted(name: str) -> Path:
        # The paths are the node's. In a pod, the files are further keys of the same Secret.
        for path in (file.parent / Path(name).name, file.parent / name):
            if path.is_file():
                return path
        raise InputError(f"{where}: {name} is missing; put {Path(name).name} beside {file.name}")

    context = tls_context([*ca_files, mounted(settings.ca_file)] if settings.ca_file else ca_files)
    if settings.cert_file:
        key_file = mounted(settings.key_file) if settings.key_file else None
        try:
            context.load_cert_chain(mounted(settings.cert_file), key_file, password="")
        except OSError:
            raise InputError(f"{where}: cert_file and key_file must be a PEM pair, unencrypted") from None
    if settings.insecure_skip_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
