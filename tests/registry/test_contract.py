"""Each test runs against the real registry and against the mock that the other tests rely on."""

import json

import pytest

from extender.registry.resolver import TAG_LIFETIME_S
from ldls.images.layers import key_of
from ldls.images.platforms import Platform
from tests.registry.images import DOCKER, OCI, image, index
from tests.registry.mock import IDENTITY_TOKEN, PASSWORD
from tests.registry.support import AMD64, ARM64, at, error_of

APP = image("base", "runtime", "app")
FORMATS = pytest.mark.parametrize("types", [OCI, DOCKER], ids=["oci", "docker"])
AUTHS = pytest.mark.parametrize("auth", ["basic", "token"])


@FORMATS
async def test_a_tag_gives_the_layers_and_digest(start_registry, make_resolver, types):
    registry, pushed = await start_registry(), image("base", "app", types=types)
    registry.push("team/app", "1", pushed)
    found = await make_resolver(*registry.flags).resolve(at(registry, "team/app:1"), AMD64)
    assert found == (pushed.digest, (key_of(pushed.digest),), pushed.layers, (), True)


@FORMATS
async def test_each_platform_gets_its_own_layers(start_registry, make_resolver, types):
    registry = await start_registry()
    proof, intel, arm = (image("base", name, types=types) for name in ("attestation", "intel", "arm"))
    pushed = index({"unknown/unknown": proof, "linux/amd64": intel, "linux/arm64/v8": arm}, types)
    registry.push("app", "1", pushed)
    resolver = make_resolver(*registry.flags)
    assert (await resolver.resolve(at(registry), AMD64)).layers == intel.layers
    found = await resolver.resolve(at(registry), ARM64)
    assert found == (pushed.digest, (key_of(pushed.digest), key_of(arm.digest)), arm.layers, (), True)
    assert "not built for linux/s390x" in str(
        await error_of(resolver, at(registry), Platform("linux", "s390x"))
    )


async def test_a_digest_wins_over_the_tag_beside_it(start_registry, make_resolver):
    registry = await start_registry()
    registry.push("app", "1", APP)
    registry.push("app", "2", image("other"))
    found = await make_resolver(*registry.flags).resolve(at(registry, f"app:2@{APP.digest}"), AMD64)
    assert found.layers == APP.layers


async def test_a_moved_tag_is_followed(start_registry, make_resolver, clock):
    registry, release = await start_registry(), image("base", "fix")
    registry.push("app", "1", APP)
    resolver = make_resolver(*registry.flags)
    first = await resolver.resolve(at(registry), AMD64)
    clock.now_s += TAG_LIFETIME_S
    assert await resolver.resolve(at(registry), AMD64) is first
    registry.push("app", "1", release)
    clock.now_s += TAG_LIFETIME_S
    assert (await resolver.resolve(at(registry), AMD64)).layers == release.layers
    assert resolver.statuses()[registry.host].lookups == {"ok": 2, "unchanged": 1}


async def test_a_missing_image_is_not_found(start_registry, make_resolver):
    registry = await start_registry()
    assert (await error_of(make_resolver(*registry.flags), at(registry))).reason == "not_found"


@AUTHS
async def test_a_pull_secret_opens_private_images(start_registry, make_resolver, secret_flags, auth):
    registry, other = await start_registry(auth), image("other")
    registry.push("app", "1", APP)
    registry.push("team/other", "1", other)
    resolver = make_resolver(*registry.flags, *secret_flags(registry.host))
    assert (await resolver.resolve(at(registry), AMD64)).layers == APP.layers
    assert (await resolver.resolve(at(registry, "team/other:1"), AMD64)).layers == other.layers
    assert (await error_of(resolver, at(registry, "app:absent"))).reason == "not_found"


@AUTHS
async def test_no_secret_or_a_wrong_one_is_unauthorized(start_registry, make_resolver, secret_flags, auth):
    registry = await start_registry(auth)
    registry.push("app", "1", APP)
    for flags in ([], secret_flags(registry.host, password="wrong"), secret_flags("other.test")):
        error = await error_of(make_resolver(*registry.flags, *flags), at(registry))
        assert error.reason == "unauthorized"


@AUTHS
async def test_every_matching_secret_is_tried(start_registry, make_resolver, secret_flags, auth):
    registry = await start_registry(auth)
    registry.push("app", "1", APP)
    flags = *secret_flags(registry.host, password="expired"), *secret_flags(f"https://{registry.host}/v2/")
    assert (await make_resolver(*registry.flags, *flags).resolve(at(registry), AMD64)).layers == APP.layers


async def test_a_public_image_needs_no_secret_and_survives_an_expired_one(
    start_registry, make_resolver, secret_flags
):
    registry = await start_registry("token")
    registry.push("public/app", "1", APP)
    for flags in ([], secret_flags(registry.host, password="expired")):
        found = await make_resolver(*registry.flags, *flags).resolve(at(registry, "public/app:1"), AMD64)
        assert found.layers == APP.layers


async def test_an_identity_token_is_traded_for_access(start_registry, make_resolver, tmp_path):
    registry, file = await start_registry("token"), tmp_path / "config.json"
    registry.push("app", "1", APP)
    file.write_text(json.dumps({"auths": {registry.host: {"identitytoken": IDENTITY_TOKEN}}}))
    resolver = make_resolver(*registry.flags, "--registry-secrets", file)
    assert (await resolver.resolve(at(registry), AMD64)).layers == APP.layers


async def test_a_private_ca_must_be_named(start_registry, make_resolver):
    registry = await start_registry("basic")
    error = await error_of(make_resolver("--registry-allow-local", registry.host), at(registry))
    assert error.reason == "unreachable"
    assert "--registry-ca" in str(error)


async def test_plain_http_must_be_listed(start_registry, make_resolver):
    registry = await start_registry()
    registry.push("app", "1", APP)
    error = await error_of(make_resolver("--registry-allow-local", registry.host), at(registry))
    assert "--registry-plain-http" in str(error)


async def test_registries_yaml_gives_mirror_rewrite_login_and_ca(
    start_registry, make_resolver, mock, pki, tmp_path
):
    mirror = await start_registry("basic")
    mirror.push("cache/team-app", "1", APP)
    (tmp_path / "ca.crt").write_bytes(pki.ca_file.read_bytes())
    (tmp_path / "registries.yaml").write_text(f"""
mirrors:
  "{mock.host}":
    endpoint: ["https://{mirror.host}"]
    rewrite: {{"^team/(.*)": "cache/team-$1"}}
configs:
  "{mirror.host}":
    auth: {{username: robot, password: "{PASSWORD}"}}
    tls: {{ca_file: /etc/rancher/k3s/ca.crt}}
""")
    resolver = make_resolver(*mock.flags, "--registries-yaml", tmp_path / "registries.yaml")
    assert (await resolver.resolve(at(mock, "team/app:1"), AMD64)).layers == APP.layers
    assert mock.requests() == []
