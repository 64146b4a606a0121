"""Mirrors, flags and registries.yaml."""

import subprocess
import sys

import pytest

from extender.registry.keyring import Credential
from extender.registry.options import hosts_from
from ldls.errors import InputError
from ldls.images.reference import parse
from tests.registry.images import image
from tests.registry.support import AMD64, arguments, at, error_of

APP = image("base", "app")
HUB = "https://registry-1.docker.io/v2/library/nginx/manifests/1"


@pytest.fixture
def yaml_flags(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "registries.yaml").write_bytes(text.encode(encoding))
        return ["--registries-yaml", tmp_path / "registries.yaml"]

    return write


def urls(flags, name):
    """Where a lookup would go; nothing is sent."""
    return [
        str(each.locate("manifests", "1")) for each in hosts_from(arguments(*flags)).endpoints(parse(name))
    ]


@pytest.mark.parametrize(
    ("endpoint", "expected"),
    [
        ("m.example", "https://m.example/v2"),
        ("http://m.example:5000/", "http://m.example:5000/v2"),
        ("https://m.example/v2/hub/", "https://m.example/v2/hub"),
        ("localhost:5000", "http://localhost:5000/v2"),
        ("localhost", "https://localhost/v2"),
    ],
)
def test_a_mirror_comes_before_the_registry(yaml_flags, endpoint, expected):
    in_file = yaml_flags(f"mirrors:\n  docker.io:\n    endpoint: ['{endpoint}']")
    for flags in (in_file, ["--registry-mirror", f"docker.io={endpoint}"]):
        assert urls(flags, "nginx") == [f"{expected}/library/nginx/manifests/1?ns=docker.io", HUB]


def test_the_wildcard_mirror_serves_registries_with_no_entry(yaml_flags):
    flags = yaml_flags('mirrors:\n  docker.io:\n  "*":\n    endpoint: [m.example]')
    assert urls(flags, "nginx") == [HUB]
    assert urls(flags, "a.example/app")[0] == "https://m.example/v2/app/manifests/1?ns=a.example"


def test_rewrites_apply_to_mirrors_but_not_to_the_default_endpoint(yaml_flags):
    flags = yaml_flags("""
mirrors:
  a.example:
    endpoint: ["https://a.example", "https://a.example:443"]
    rewrite: {"^none/(.*)": "x", "^(?P<team>[^/]+)/(.*)": "${team}-cache/$2"}
""")
    assert urls(flags, "a.example/ml/app") == [
        "https://a.example/v2/ml-cache/app/manifests/1?ns=a.example",
        "https://a.example/v2/ml/app/manifests/1",
    ]


def test_the_wildcard_login_is_kept_from_hosts_that_only_a_pod_names(yaml_flags):
    flags = yaml_flags("""
mirrors: {"*": {endpoint: [m.example]}}
configs: {"*": {auth: {username: u, password: p}}}
""")
    hosts = hosts_from(arguments(*flags))
    logins = [hosts.login_for(endpoint) for endpoint in hosts.endpoints(parse("anyone.example/app"))]
    assert logins == [Credential("u", "p"), None]


@pytest.mark.parametrize("password", ["0123", "yes", "1e3", "12:30", "2024-01-01", "pässword"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unquoted_passwords_stay_as_typed(yaml_flags, password, encoding):
    text = f"configs:\r\n  https://index.docker.io/v2:\r\n    auth:\r\n      password: {password}\r\n"
    hosts = hosts_from(arguments(*yaml_flags(text, encoding)))
    assert hosts.login_for(hosts.endpoints(parse("nginx"))[0]) == Credential("", password)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("configs:\n  a:\n    auth: {password: hunter2: [}", "line 3"),
        ("mirrors:\n\ta: b", "line 2.*spaces"),
        ("mirrors:\n  *:\n", 'quote "\\*"'),
        ("mirrors: {a: {endpoint: m.example}}", "array.*endpoint"),
        ("mirrors: {a: {endpoint: ['https://u:hunter2@m.example']}}", "mirrors.a.endpoint"),
        ("mirrors: {a: {rewrite: {'(': x}}}", "mirrors.a.rewrite"),
        ("mirrors: {a: {rewrite: {'(x)': $2}}}", "mirrors.a.rewrite"),
        ("configs: {a: {auth: {auth: hunter2}}}", "configs.a.auth"),
        ("configs: {a: {tls: {ca_file: /on/the/node.crt}}}", "put node.crt beside registries.yaml"),
        ("configs: {a: {tls: {cert_file: registries.yaml}}}", "PEM pair"),
        ("[hunter2]", "not a K3s registries.yaml"),
    ],
)
def test_a_bad_file_is_refused_by_field_without_quoting_passwords(yaml_flags, text, cause):
    with pytest.raises(InputError, match=rf"registries\.yaml: .*{cause}") as caught:
        hosts_from(arguments(*yaml_flags(text)))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--registry-plain-http", "http://a.example", "no scheme"),
        ("--registry-plain-http", "a.example:99999", "HOST:PORT"),
        ("--registry-allow-local", "a.example/v2", "HOST:PORT"),
        ("--registry-allow-local", "[:]", "HOST:PORT"),
        ("--registry-mirror", "https://m.example", "REGISTRY=URL"),
        ("--registry-mirror", "docker.io=ftp://m.example", r"http\(s\)"),
        ("--registry-ca", "/absent.pem", "absent.pem.*No such file"),
        ("--registry-ca", __file__, "no PEM certificate"),
        ("--registries-yaml", "/absent.yaml", "absent.yaml.*No such file"),
    ],
)
def test_a_bad_flag_names_its_fix(flag, value, cause):
    with pytest.raises(InputError, match=cause):
        hosts_from(arguments(flag, value))


async def test_the_registry_answers_when_its_mirrors_cannot(start_mock, make_resolver, secret_flags):
    dead, empty, registry = await start_mock(), await start_mock("basic"), await start_mock("basic")
    await dead.stop()
    registry.push("app", "1", APP)
    mirrors = [f"--registry-mirror={registry.host}={mirror.url}" for mirror in (dead, empty)]
    resolver = make_resolver(*registry.flags, *mirrors, *secret_flags(registry.host))
    assert (await resolver.resolve(at(registry), AMD64)).layers == APP.layers
    assert [request.authorization for request in empty.seen] == [None]  # the registry's login stays its own
    error = await error_of(resolver, at(registry, "app:2"))
    assert all(server.host in str(error) for server in (dead, empty, registry))


@pytest.mark.parametrize("trust", ["ca_file: {ca}", "insecure_skip_verify: true"])
async def test_a_client_certificate_is_presented(start_mock, make_resolver, yaml_flags, pki, trust):
    registry = await start_mock(tls=True, client_certificates=True)
    registry.push("app", "1", APP)
    assert (await error_of(make_resolver(*registry.flags), at(registry))).reason == "unreachable"
    tls = f"cert_file: {pki.cert_file}, key_file: {pki.key_file}, {trust.format(ca=pki.ca_file)}"
    flags = yaml_flags(f"configs: {{'{registry.host}': {{tls: {{{tls}}}}}}}")
    resolver = make_resolver("--registry-allow-local", registry.host, *flags)
    assert (await resolver.resolve(at(registry), AMD64)).layers == APP.layers


async def test_another_registry_cannot_borrow_a_client_certificate(
    start_mock, make_resolver, yaml_flags, pki
):
    owner, other = await start_mock(tls=True, client_certificates=True), await start_mock("token", tls=True)
    other.realm = f"{owner.url}/token"
    tls = f"cert_file: {pki.cert_file}, key_file: {pki.key_file}"
    flags = yaml_flags(f"configs: {{'{owner.host}': {{tls: {{{tls}}}}}}}")
    await error_of(make_resolver(*owner.flags, *other.flags, *flags), at(other))
    assert (len(other.seen), owner.seen) == (1, [])


def test_the_flags_load_no_heavy_library():
    code = "import sys, extender.registry.options; print({'aiohttp', 'yaml', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
