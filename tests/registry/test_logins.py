"""Which credentials are found, and for whom."""

import json
import os

import pytest

from extender.registry.keyring import MAX_SECRET_BYTES, Credential, Keyring, decode_docker_config
from extender.registry.logins import POD_SECRET_LIFETIME_S, DockerLogin
from ldls.errors import InputError
from tests.registry.images import image
from tests.registry.mock import PASSWORD, USER
from tests.registry.support import AMD64, at, docker_config, error_of

APP = image("base", "app")
LOGIN = Credential(USER, PASSWORD)


@pytest.fixture
async def private(start_mock):
    registry = await start_mock("basic")
    registry.push("app", "1", APP)
    return registry


@pytest.mark.parametrize(
    ("server", "name", "matches"),
    [
        ("https://index.docker.io/v1/", "docker.io/library/nginx", True),
        ("registry-1.docker.io", "docker.io/library/nginx", True),
        ("https://index.docker.io/v1/", "registry.example/app", False),
        ("http://Registry.Example/v2/team", "registry.example/team/app", True),
        ("registry.example/team", "registry.example/other/app", False),
        ("registry.example", "registry.example.evil/app", False),
        ("registry.example", "registry.example:5000/app", False),
        ("registry.example:5000", "registry.example/app", False),
        ("*.example", "registry.example/app", True),
        ("*.example", "a.b.example/app", False),
        ("*.dkr.ecr.*.amazonaws.com", "1.dkr.ecr.eu-west-1.amazonaws.com/app", True),
        ("[fd12::1]:5000", "[fd12::1]:5000/app", True),
        ("[fd12::1]:5000", "[fd12::2]:5000/app", False),
    ],
)
def test_keys_match_as_they_do_for_the_kubelet(server, name, matches):
    assert Keyring([(server, LOGIN)]).matching(*name.split("/", 1)) == [LOGIN] * matches


def test_the_most_specific_key_is_tried_first():
    servers = ["*.example", "a.example/team", "a.example"]
    found = Keyring((server, Credential(server)) for server in servers).matching("a.example", "team/app")
    assert [login.username for login in found] == ["a.example/team", "a.example", "*.example"]


@pytest.mark.parametrize(
    "data",
    [
        docker_config("a.example"),
        docker_config("a.example", f"{PASSWORD}\n"),
        docker_config("a.example").replace(b"=", b""),
        docker_config("a.example").decode().encode("utf-8-sig"),
        docker_config("a.example").decode().encode("utf-16"),
        json.dumps({"a.example": {"username": USER, "password": PASSWORD, "email": None}}).encode(),
        json.dumps({"auths": {"a.example": {"username": USER, "password": PASSWORD}, "b": {}}}).encode(),
    ],
)
def test_secrets_are_read_as_people_save_them(data):
    assert Keyring.of(decode_docker_config(data, "f"), "f").matching("a.example", "app") == [LOGIN]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "not a Docker config"),
        ('{"auths": {"a.example": {"password": "hunter2"', "not a Docker config"),
        ('{"auths": {"a.example": "hunter2"}}', "auths"),
        ('{"auths": {"a.example": {"auth": "hunter2"}}}', "a.example: `auth` must be the base64"),
        pytest.param(" " * (MAX_SECRET_BYTES + 1), "over the limit", id="huge"),
    ],
)
async def test_a_bad_secret_is_refused_at_start_without_being_quoted(make_resolver, tmp_path, content, cause):
    file = tmp_path / "secret.json"
    if content is not None:
        file.write_text(content)
    with pytest.raises(InputError, match=rf"secret\.json: .*{cause}") as caught:
        make_resolver("--registry-secrets", file)
    assert "hunter2" not in str(caught.value)


def test_a_credential_does_not_print():
    assert PASSWORD not in f"{LOGIN} {[LOGIN]}"


def mount(folder, version, data):
    """Writes a Secret volume the way the kubelet does."""
    (folder / version).mkdir(parents=True)
    (folder / version / ".dockerconfigjson").write_bytes(data)
    (folder / "..new").symlink_to(version)
    (folder / "..new").replace(folder / "..data")
    if not (folder / ".dockerconfigjson").exists():
        (folder / ".dockerconfigjson").symlink_to("..data/.dockerconfigjson")


async def test_a_rotated_secret_is_used_and_a_broken_one_is_not(private, make_resolver, clock, tmp_path):
    mount(tmp_path / "team", "..1", docker_config(private.host, "expired"))
    resolver = make_resolver(*private.flags, "--registry-secrets", tmp_path)
    assert (await error_of(resolver, at(private))).reason == "unauthorized"
    for tag, data in (("2", docker_config(private.host)), ("3", b"{")):
        mount(tmp_path / "team", f"..{tag}", data)
        private.push("app", tag, image(tag))
        clock.now_s += 5
        assert (await resolver.resolve(at(private, f"app:{tag}"), AMD64)).layers == image(tag).layers


async def test_a_secret_mounted_later_is_found(private, make_resolver, clock, tmp_path):
    resolver = make_resolver(*private.flags, "--registry-secrets", tmp_path)
    mount(tmp_path, "..1", docker_config(private.host))
    clock.now_s += 5
    assert (await resolver.resolve(at(private), AMD64)).layers == APP.layers


async def test_pods_secrets_are_not_read_unless_asked_for(private, make_resolver):
    reads = []
    resolver = make_resolver(*private.flags, read_secret=lambda *name: reads.append(name))
    await resolver.request(at(private), AMD64, secrets=("team/login",))
    assert (reads, resolver.failure(at(private), AMD64).reason) == ([], "unauthorized")


async def test_a_pods_secret_serves_that_pod_only(private, make_resolver, clock):
    reads = []

    def read_secret(namespace, name):
        reads.append(name)
        if name == "forbidden":
            raise PermissionError
        return {"login": docker_config(private.host), "broken": b"{"}.get(name)

    resolver = make_resolver(*private.flags, "--pod-pull-secrets", read_secret=read_secret)
    await resolver.request(at(private), AMD64)  # this pod's failure must not hold back the next one
    await resolver.request(at(private), AMD64, secrets=["a/forbidden", "a/absent", "a/broken", "a/login"])
    assert resolver.peek(at(private), AMD64).layers == APP.layers
    private.push("app", "2", APP)
    assert (await error_of(resolver, at(private, "app:2"))).reason == "unauthorized"
    await resolver.request(at(private, "app:2"), AMD64, secrets=["a/login"])
    assert reads.count("login") == 1
    clock.now_s += POD_SECRET_LIFETIME_S
    await resolver.request(at(private, "app:3"), AMD64, secrets=["a/login"])
    assert reads.count("login") == 2


@pytest.fixture
def docker_home(tmp_path, monkeypatch):
    """With a credential helper that notes what it is asked."""
    folder = tmp_path / "docker"
    folder.mkdir()
    reply = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper = folder / "docker-credential-fake"
    helper.write_text(f"#!/bin/sh\necho \"$1 $(cat)\" >> '{folder}/asked'\necho '{reply}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.mark.parametrize("stored_in", ["auths", "credsStore", "credHelpers", "auths, helper missing"])
async def test_a_command_uses_the_users_docker_login(private, make_resolver, docker_home, stored_in):
    config = {
        "auths": json.loads(docker_config(private.host)),
        "credsStore": {"auths": {private.host: {}}, "credsStore": "fake"},
        "credHelpers": {"credsStore": "missing", "credHelpers": {private.host: "fake"}},
        "auths, helper missing": json.loads(docker_config(private.host)) | {"credsStore": "missing"},
    }[stored_in]
    (docker_home / "config.json").write_text(json.dumps(config))
    assert (await make_resolver(for_user=True).resolve(at(private), AMD64)).layers == APP.layers
    assert (await error_of(make_resolver(*private.flags), at(private))).reason == "unauthorized"


async def test_a_helper_is_asked_once_and_for_docker_hub_by_its_old_name(docker_home):
    (docker_home / "config.json").write_text('{"credsStore": "fake"}')
    login = DockerLogin()
    assert [await login.matching("docker.io", name, ()) for name in ("a/b", "c/d")] == [[LOGIN], [LOGIN]]
    assert (docker_home / "asked").read_text() == "get https://index.docker.io/v1/\n"


async def test_a_mounted_secret_cannot_run_a_helper(private, make_resolver, docker_home):
    (docker_home / "config.json").write_text('{"credsStore": "fake"}')
    await error_of(make_resolver(*private.flags, "--registry-secrets", docker_home), at(private))
    assert not (docker_home / "asked").exists()
