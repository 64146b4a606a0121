"""Where to ask for an image: its mirrors in order, then the registry itself, and how far to trust each."""

import re
import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address
from pathlib import Path

from yarl import URL

from extender.registry.errors import Reason, RegistryError
from extender.registry.keyring import HUB_API_HOST, Credential, split_server
from ldls.errors import InputError
from ldls.images.reference import DOCKER_HUB, Reference, is_host, is_repository

ANY_HOST = "*"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

Origin = tuple[str, str | None, int | None]


def origin_of(url: URL) -> Origin:
    return url.scheme, url.host, url.port


def host_of(url: URL) -> str:
    """HOST[:PORT] as it was written."""
    return url.raw_authority.rpartition("@")[2]


@dataclass(frozen=True, slots=True)
class Mirror:
    url: URL  # of the API, usually ending in /v2
    rewrites: tuple[tuple[re.Pattern[str], str], ...] = ()

    def rewrite(self, repository: str) -> str:
        for pattern, template in self.rewrites:
            if pattern.search(repository):
                return pattern.sub(template, repository)
        return repository


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One repository on one host."""

    url: URL
    repository: str
    mirror_of: str = ""
    chosen_by_user: bool = False  # rather than by a pod's author, so it may be a local address

    @property
    def filed_under(self) -> str:
        return split_server(host_of(self.url))[0]

    def locate(self, kind: str, name: str) -> URL:
        url = self.url / self.repository / kind / name
        return url.with_query(ns=self.mirror_of) if self.mirror_of else url


@dataclass(slots=True)
class Hosts:
    """Filled at start from flags and registries.yaml. Keys are in `split_server`'s form, or ANY_HOST."""

    default_tls: ssl.SSLContext
    tls: dict[str, ssl.SSLContext] = field(default_factory=dict)
    logins: dict[str, Credential | None] = field(default_factory=dict)
    trust_loopback: bool = False  # as Docker does, for names that a user types
    _mirrors: dict[str, list[Mirror]] = field(default_factory=dict)
    _listed: set[Origin] = field(default_factory=set)
    _plain_http: set[str] = field(default_factory=set)

    def add_mirrors(self, registry: str, mirrors: Iterable[Mirror]) -> None:
        known = self._mirrors.setdefault(split_server(registry)[0], [])
        known += mirrors
        self._listed.update(origin_of(mirror.url) for mirror in known)

    def add_plain_http(self, host: str) -> None:
        self._plain_http.add(host.lower())
        self._listed.add(origin_of(URL(f"http://{host}")))

    def allow_local(self, host: str) -> None:
        self._listed.add(origin_of(URL(f"https://{host}")))

    def is_listed(self, url: URL) -> bool:
        return origin_of(url) in self._listed

    def tls_for(self, endpoint: Endpoint) -> ssl.SSLContext:
        """Also for its realm and redirects, so that no other registry can borrow its client certificate."""
        return self.tls.get(endpoint.filed_under) or self.tls.get(ANY_HOST) or self.default_tls

    def login_for(self, endpoint: Endpoint) -> Credential | None:
        # K3s would offer the login under "*" to any host that a pod names. We keep it to listed ones.
        fallback = self.logins.get(ANY_HOST) if endpoint.chosen_by_user else None
        return self.logins.get(endpoint.filed_under, fallback)

    def endpoints(self, reference: Reference) -> list[Endpoint]:
        registry = reference.registry.lower()
        own = self._own_endpoints(registry, reference.repository)
        found = []
        for mirror in self._mirrors.get(registry, self._mirrors.get(ANY_HOST, [])):
            repository = mirror.rewrite(reference.repository)
            # K3s ignores a mirror that is written just like the registry's own address, and its rewrites.
            if is_repository(repository) and mirror.url != own[0].url:
                is_other_host = split_server(host_of(mirror.url))[0] != registry
                found.append(Endpoint(mirror.url, repository, registry if is_other_host else "", True))
        return found + own

    def _own_endpoints(self, registry: str, repository: str) -> list[Endpoint]:
        scheme = "http" if registry in self._plain_http else "https"
        try:
            url = URL(f"{scheme}://{HUB_API_HOST if registry == DOCKER_HUB else registry}/v2")
        except ValueError:
            raise RegistryError(Reason.INVALID, f"{registry} is not a valid host and port") from None
        if self.trust_loopback and url.host in LOOPBACK_NAMES:
            schemes = dict.fromkeys((scheme, "http"))
            return [Endpoint(url.with_scheme(each), repository, chosen_by_user=True) for each in schemes]
        return [Endpoint(url, repository, chosen_by_user=self.is_listed(url))]


def checked_host(text: str, where: str) -> str:
    with suppress(ValueError):
        if is_host(text) and (url := URL(f"https://{text}")).port:
            if text.startswith("["):
                IPv6Address(url.host)
            return text
    raise InputError(f"{where}: write HOST or HOST:PORT, with no scheme, login or path")


def mirror_url(text: str, where: str) -> URL:
    """As K3s reads an endpoint: HTTPS unless it is loopback, and /v2 unless it has a path."""
    try:
        url = URL(text if "://" in text else f"https://{text}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password or url.query:
        raise InputError(f"{where}: write http(s)://HOST[:PORT][/PATH], with no login or query")
    if "://" not in text and url.host in LOOPBACK_NAMES and url.port != 443:
        url = url.with_scheme("http")
    if url.host == DOCKER_HUB:
        url = url.with_host(HUB_API_HOST)
    return url.with_path(url.path.rstrip("/") or "/v2")


def tls_context(ca_files: Iterable[Path]) -> ssl.SSLContext:
    """The system's authorities and these."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # containerd accepts home-made CAs that this rejects
    for file in ca_files:
        try:
            context.load_verify_locations(file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"{file}: cannot load this CA: {cause}") from None
    return context
