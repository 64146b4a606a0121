import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldls.errors import InputError
from ldls.images import manifest
from ldls.images.layers import Layer
from ldls.images.manifest import ManifestError, decode, decode_config, image_layers
from ldls.images.platforms import parse_platform, platform_of

SEEDED = settings(derandomize=True, deadline=None, database=None)
GZIP = "application/vnd.docker.image.rootfs.diff.tar.gzip"


def digest(number):
    return f"sha256:{number:016x}" + "0" * 48


def entry(number, size=1, media_type=GZIP):
    return {"mediaType": media_type, "digest": digest(number), "size": size}


def encode(**fields):
    return json.dumps({"schemaVersion": 2} | fields).encode()


def layers_from(entries, diff_numbers):
    config = decode_config(encode(rootfs={"diff_ids": [digest(number) for number in diff_numbers]}))
    return image_layers(decode(encode(config=entry(0), layers=entries)), config)


def chosen(platforms, node):
    entries = [entry(position) for position in range(len(platforms))]
    for described, text in zip(entries, platforms, strict=True):
        if text:
            described["platform"] = dict(
                zip(("os", "architecture", "variant"), text.split("/"), strict=False)
            )
    matching = decode(encode(manifests=entries)).matching(parse_platform(node))
    return [platforms[int(each.digest[7:23], 16)] for each in matching]


@pytest.mark.parametrize("suffix", ["tar", "tar+gzip", "tar+zstd", "tar+gzip+encrypted"])
def test_layers_pair_chain_ids_with_blobs_and_sizes(suffix):
    media_type = f"application/vnd.oci.image.layer.v1.{suffix}"
    chain = int(hashlib.sha256(f"{digest(1)} {digest(2)}".encode()).hexdigest()[:16], 16)
    found = layers_from([entry(11, 500, media_type), entry(12, 70, media_type)], [1, 2])
    assert found == (Layer(1, 11, 500), Layer(chain, 12, 70))


def test_entries_that_are_not_file_systems_are_left_out():
    entries = [entry(10, media_type="application/vnd.in-toto+json"), entry(11)]
    assert layers_from(entries, [1]) == (Layer(1, 11, 1),)


def test_an_image_may_have_no_layers():
    config = decode_config(b'{"os": "linux", "architecture": "aarch64", "rootfs": {"diff_ids": null}}')
    assert image_layers(decode(encode(config=entry(0), layers=None)), config) == ()
    assert str(config.platform) == "linux/arm64"


def test_a_config_for_other_layers_is_refused():
    with pytest.raises(ManifestError, match="2 layers but its config 1"):
        layers_from([entry(1), entry(2)], [1])


@pytest.mark.parametrize(
    ("node", "offered", "expected"),
    [
        ("linux/amd64", ["unknown/unknown", "linux/386", "linux/amd64"], ["linux/amd64", "linux/386"]),
        ("linux/amd64", ["windows/amd64", "linux/amd64/v3", "linux/amd64/v1"], ["linux/amd64/v1"]),
        ("linux/amd64/v2", ["linux/amd64", "linux/amd64/v2"], ["linux/amd64/v2", "linux/amd64"]),
        ("linux/arm64", ["linux/arm/v7", "linux/arm64/v8"], ["linux/arm64/v8", "linux/arm/v7"]),
        ("linux/arm64/v8", ["linux/amd64", "linux/arm64"], ["linux/arm64"]),
        ("linux/arm", ["linux/arm64", "linux/arm/v5", "linux/arm/v7"], ["linux/arm/v7", "linux/arm/v5"]),
        ("linux/arm/v6", ["linux/arm", "linux/arm/v6"], ["linux/arm/v6"]),
        ("linux/riscv64", [None, "linux/amd64", "linux/riscv64"], ["linux/riscv64", None]),
        ("linux/s390x", ["linux/amd64", "unknown/unknown"], []),
    ],
)
def test_an_index_offers_what_containerd_would_pull(node, offered, expected):
    assert chosen(offered, node) == expected


def test_the_names_from_uname_are_normalised():
    found = [str(platform_of("Linux", machine)) for machine in ("x86_64", "aarch64", "armv6l", "armv7l")]
    assert found == ["linux/amd64", "linux/arm64", "linux/arm/v6", "linux/arm/v7"]


@pytest.mark.parametrize("text", ["", "amd64", "linux/", "a/b/c/d"])
def test_a_malformed_platform_is_refused(text):
    with pytest.raises(InputError, match="OS/ARCHITECTURE"):
        parse_platform(text)


BAD_MANIFESTS = {
    "malformed": b'{"schemaVersion": 2, "config": ',
    "schemaVersion is not 2": b'{"schemaVersion": 1, "fsLayers": []}',
    "either": encode(manifests=[], config=entry(0)),
    r"layers\[0\].size": encode(config=entry(0), layers=[entry(1, size=-1)]),
    r"layers\[1\].size": encode(config=entry(0), layers=[entry(1), entry(2, size=2**63)]),
    "config.digest": encode(config=entry(0) | {"digest": "sha256:../../other"}),
    r"manifests\[0\].digest": encode(manifests=[entry(0) | {"digest": digest(0) + "\n"}]),
    "1024.*layers": encode(config=entry(0), layers=[entry(1)] * (manifest.MAX_LAYERS + 1)),
    "1024.*manifests": encode(manifests=[entry(1)] * (manifest.MAX_INDEX_ENTRIES + 1)),
    "limit of 4 MiB": encode(config=entry(0)) + b" " * manifest.MAX_MANIFEST_BYTES,
    "manifest is malformed": b'{"annotations": ' + b"[" * 10**6,
}


@pytest.mark.parametrize("cause", BAD_MANIFESTS)
def test_a_bad_manifest_is_refused_with_its_cause(cause):
    with pytest.raises(ManifestError, match=cause):
        decode(BAD_MANIFESTS[cause])


def test_an_oversized_config_is_refused():
    with pytest.raises(ManifestError, match="limit of 8 MiB"):
        decode_config(b"{}" + b" " * manifest.MAX_CONFIG_BYTES)


KEYS = st.integers(0, 2**64 - 1)


@SEEDED
@given(st.lists(st.tuples(KEYS, KEYS, st.integers(0, 2**40)), max_size=12), st.integers(0, 12))
def test_images_with_one_base_share_its_layers_however_it_is_compressed(layers, base_length):
    whole = layers_from([entry(blob, size) for _, blob, size in layers], [diff for diff, _, _ in layers])
    base = layers_from(
        [entry(7) for _ in layers[:base_length]], [diff for diff, _, _ in layers[:base_length]]
    )
    assert [(layer.blob, layer.size_bytes) for layer in whole] == [(blob, size) for _, blob, size in layers]
    assert [layer.chain for layer in base] == [layer.chain for layer in whole[:base_length]]
    assert len({layer.chain for layer in whole}) == len(whole)


@settings(SEEDED, max_examples=400)
@given(
    st.sampled_from(
        [
            encode(config=entry(0), layers=[entry(1)], rootfs={"diff_ids": [digest(1)]}),
            encode(manifests=[entry(1) | {"platform": {"os": "linux", "architecture": "amd64"}}]),
        ]
    ),
    st.integers(0, 450),
    st.integers(0, 8),
    st.binary(max_size=3) | st.sampled_from([b"null", b"-", b"1e9", b"[]", b"{}", b'"', b"\\ud800"]),
)
def test_damaged_bytes_give_a_sound_image_or_a_manifest_error(data, start, length, noise):
    damaged = data[:start] + noise + data[start + length :]
    try:
        document = decode(damaged)
        if isinstance(document, manifest.Index):
            assert set(document.matching(parse_platform("linux/amd64"))) <= set(document.manifests)
        else:
            layers = image_layers(document, decode_config(damaged))
            assert all(0 <= layer.size_bytes <= manifest.MAX_LAYER_BYTES for layer in layers)
    except ManifestError:
        pass
