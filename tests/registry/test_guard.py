"""Addresses are checked as pure functions; the only server ever addressed is our own, on loopback."""

import pytest
from aiohttp import web
from yarl import URL

from extender.registry.guard import is_local_address, is_local_name
from extender.registry.transport import bypasses_proxy
from ldls.images.reference import parse
from tests.registry.images import image
from tests.registry.support import AMD64, answering, at, error_of

APP = image("base", "app")


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.255.0.9", "0.0.0.0", "::1", "::"),
        *("169.254.169.254", "169.254.0.1", "fe80::1", "fe80::1%eth0", "224.0.0.1", "ff02::1"),
        *("::ffff:127.0.0.1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe"),
        *("fd00:ec2::254", "100.100.100.200", "168.63.129.16"),
    ],
)
def test_loopback_link_local_and_metadata_addresses_are_local(address):
    assert is_local_address(address)
    assert is_local_name(address)


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "192.168.1.5", "100.64.0.1", "203.0.113.7", "fd12::1", "::ffff:10.0.0.1"]
)
def test_private_and_public_addresses_are_not_local(address):
    assert not is_local_address(address)
    assert not is_local_name(address)


def test_other_spellings_of_local_hosts_are_known_without_dns():
    spellings = ["localhost", "LOCALHOST.", "a.localhost", "127.1", "2130706433", "0x7f.0.0.1", "0"]
    assert [name for name in spellings if not is_local_name(name)] == []
    assert not any(map(is_local_name, ["registry.example", "localhost.example", "127.example"]))


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "registry.test"])
async def test_a_registry_on_loopback_is_refused_by_default(start_mock, make_resolver, pki, name):
    registry = await start_mock(tls=True)
    registry.push("app", "1", APP)
    resolver = make_resolver("--registry-ca", pki.ca_file)
    error = await error_of(resolver, parse(f"{name}:{registry.port}/app:1"))
    assert (error.reason, registry.seen) == ("refused", [])


async def test_a_listed_name_may_resolve_to_loopback(start_mock, make_resolver, pki):
    registry = await start_mock(tls=True)
    registry.push("app", "1", APP)
    host = f"registry.test:{registry.port}"
    resolver = make_resolver("--registry-ca", pki.ca_file, "--registry-allow-local", host)
    assert (await resolver.resolve(parse(f"{host}/app:1"), AMD64)).layers == APP.layers


@pytest.mark.parametrize("name", ["127.0.0.1", "registry.test"])
@pytest.mark.parametrize("by", ["redirect", "realm"])
async def test_a_registry_cannot_send_us_to_an_unlisted_local_port(mock, start_mock, make_resolver, name, by):
    unlisted = await start_mock()
    target = f"http://{name}:{unlisted.port}/token"
    if by == "redirect":
        mock.intercept = answering(lambda _: web.Response(status=307, headers={"Location": target}))
    else:
        mock.auth, mock.realm = "token", target
    error = await error_of(make_resolver(*mock.flags), at(mock))
    assert (error.reason, unlisted.seen) == ("refused", [])


async def test_https_is_not_left_for_plain_http(mock, start_mock, make_resolver, secret_flags):
    registry = await start_mock("token", tls=True)
    registry.realm = f"http://registry.test:{mock.port}/token"
    error = await error_of(make_resolver(*registry.flags, *secret_flags(registry.host)), at(registry))
    assert "from HTTPS to plain HTTP" in str(error)
    assert mock.seen == []


async def test_a_command_run_by_hand_reaches_localhost_as_docker_does(mock, make_resolver):
    mock.push("app", "1", APP)
    assert (await make_resolver(for_user=True).resolve(at(mock), AMD64)).layers == APP.layers


async def test_the_proxy_in_the_environment_is_used(mock, start_mock, make_resolver, monkeypatch):
    proxy = await start_mock()  # it ignores the host in a request, so it can answer for any
    proxy.push("app", "1", APP)
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    host = f"registry.test:{mock.port}"
    found = await make_resolver("--registry-plain-http", host).resolve(parse(f"{host}/app:1"), AMD64)
    assert (found.layers, mock.seen) == (APP.layers, [])


@pytest.mark.parametrize(
    ("no_proxy", "url", "bypasses"),
    [
        ("", "https://registry.example", False),
        ("*", "https://registry.example", True),
        ("other, .Example", "https://registry.example", True),
        ("example", "https://counterexample", False),
        ("registry.example:5000", "https://registry.example:5000", True),
        ("registry.example:5000", "https://registry.example", False),
        ("10.0.0.0/8", "http://10.1.2.3:5000", True),
        ("10.0.0.0/8", "http://192.168.0.1", False),
    ],
)
def test_no_proxy_takes_names_ports_and_ranges(no_proxy, url, bypasses):
    assert bypasses_proxy(URL(url), no_proxy) == bypasses
