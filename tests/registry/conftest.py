import os
import shutil
import socket

import pytest

from extender.registry import options
from tests.cluster import programs
from tests.registry.mock import MockRegistry
from tests.registry.pki import Pki
from tests.registry.real import RealRegistry
from tests.registry.support import arguments, docker_config


class Clock:
    now_s = 1000.0

    def __call__(self):
        return self.now_s


@pytest.fixture(autouse=True)
def _only_our_own_servers(monkeypatch, tmp_path):
    """No proxy, no Docker login and no DNS: names under .test are loopback, and no other resolves."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))

    def getaddrinfo(host, port, *_, **__):
        if host != "127.0.0.1" and not host.endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "no DNS in tests")
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def make_resolver(clock):
    made = []

    def make(*flags, **settings):
        made.append(options.resolver_from(arguments(*flags), clock=clock, **settings))
        return made[-1]

    yield make
    for resolver in made:
        await resolver.close()


@pytest.fixture
def secret_flags(tmp_path):
    def write(server, **login):
        file = tmp_path / f"secret-{len(list(tmp_path.iterdir()))}.json"
        file.write_bytes(docker_config(server, **login))
        return ["--registry-secrets", file]

    return write


@pytest.fixture
async def start_mock(pki):
    started = []

    async def start(auth=None, *, tls=False, client_certificates=False, port=0):
        context = pki.server_context(client_certificates) if tls else None
        started.append(await MockRegistry(pki, auth).start(context, port))
        return started[-1]

    yield start
    for mock in started:
        await mock.stop()


@pytest.fixture
async def mock(start_mock):
    return await start_mock()


@pytest.fixture(scope="session")
def real_registries(pki, tmp_path_factory):
    if not (program := programs.find("docker-registry")):
        pytest.skip("docker-registry is not installed")
    folder = tmp_path_factory.mktemp("registry")
    registries = {None: RealRegistry(program, folder, pki)}
    try:
        for auth in ("basic", "token"):
            registries[auth] = RealRegistry(program, folder, pki, auth, writer=registries[None])
        for registry in registries.values():
            registry.wait()
        yield registries, folder / "data"
    finally:
        for registry in registries.values():
            registry.stop()


@pytest.fixture(params=["mock", pytest.param("real", marks=pytest.mark.cluster)])
def start_registry(request, start_mock):
    """Gives an empty registry, once the mock and once the real one. With `auth` it speaks TLS."""
    if request.param == "mock":
        return lambda auth=None: start_mock(auth, tls=bool(auth))
    registries, data = request.getfixturevalue("real_registries")
    shutil.rmtree(data, ignore_errors=True)

    async def start(auth=None):
        if auth == "token":
            await start_mock(tls=True, port=registries[auth].token_port)
        return registries[auth]

    return start
