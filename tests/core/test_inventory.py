import base64
import json
import struct
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldls.formats import inventory, packing
from ldls.formats.inventory import HeldImage, Inventory
from ldls.images.layers import Layer
from tests.agent.fleet import made_up_inventory

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

# Few distinct values, so that images share prefixes, repeat layers and differ only in compression.
keys = st.sampled_from([0, 1, 2, 2**64 - 1])
layers = st.builds(Layer, keys, st.sampled_from([1, 2**63]), st.just(7))
names = st.lists(st.sampled_from(["docker.io/library/a:1", "b.example:5000/c:d"]), max_size=2).map(tuple)
images = st.builds(
    HeldImage, names, st.lists(keys, max_size=3).map(tuple), st.lists(layers, max_size=5).map(tuple)
)
speeds = st.none() | st.floats(1, 1e10)
inventories = st.builds(
    Inventory,
    images=st.lists(images, max_size=12).map(tuple),
    snapshots=st.frozensets(keys),
    blobs=st.frozensets(keys),
    disk_bytes=st.integers(0, 2**50),
    disk_free_bytes=st.integers(0, 2**50),
    cpu_ghz=speeds,
    link_bytes_per_s=speeds,
    peer_bytes_per_s=speeds,
    unpack_bytes_per_s=speeds,
    parallel_pulls=st.none() | st.booleans(),
    runtime=st.text(max_size=5),
    agent_version=st.text(max_size=5),
    written_at_s=st.integers(0, 2**32).map(float),
    heartbeat_s=st.floats(0, 1000),
)


def spec_of(held):
    return inventory.to_resource("node", held)["spec"]


def decode(spec):
    return inventory.decode(json.dumps(spec).encode())


def packed_with(**fields):
    spec = spec_of(made_up_inventory(2))
    text = {name: base64.b64encode(v).decode() if isinstance(v, bytes) else v for name, v in fields.items()}
    return spec | {"packed": spec["packed"] | text}


def records(*images):
    return b"".join(struct.pack("<HHHH", *image) for image in images)


@seeded
@given(inventories)
def test_an_inventory_comes_back_unchanged(held):
    assert decode(spec_of(held)) == held


def test_the_summary_counts_a_shared_layer_once():
    base = Layer(1, 1, 2_000_000_000)
    both = (HeldImage((), (), (base,)), HeldImage((), (), (base, Layer(2, 2, 500_000_000))))
    summary = spec_of(Inventory(both, disk_free_bytes=30 * 10**9, link_bytes_per_s=12.5e6))["summary"]
    assert summary == {
        "images": 2,
        "layers": 2,
        "size": "2.50 GB",
        "free": "30.0 GB",
        "link": "100.0 Mbit/s",
        "unpack": "unmeasured",
    }


@pytest.mark.parametrize("discarded", [False, True])
def test_two_hundred_images_take_under_100_kib(discarded):
    held = made_up_inventory(200)
    held = replace(held, blobs=frozenset()) if discarded else held
    assert len(json.dumps(inventory.to_resource("node", held))) < 100 * 1024


def test_five_thousand_images_keep_their_largest_and_every_snapshot():
    held = made_up_inventory(5000)
    read = decode(spec_of(held))
    assert len(read.images) > 2000
    assert len(read.images) + read.omitted_images == 5000
    assert read.snapshots == held.snapshots

    def sizes(images):
        return [sum(layer.size_bytes for layer in image.layers) for image in images]

    assert min(sizes(read.images)) >= max(sizes(set(held.images) - set(read.images)))


@pytest.mark.parametrize(
    "odd",
    [
        HeldImage((), (), (Layer(1, 1, 1),) * (packing.MAX_IMAGE_LAYERS + 1)),
        HeldImage((), (), (Layer(1, 1, packing.MAX_LAYER_BYTES + 1),)),
        HeldImage(("x" * 200,) * 6000, (), (Layer(1, 1, 10**11),)),
        HeldImage((), tuple(range(70_000)), ()),
    ],
    ids=["too-deep", "too-large", "too-many-names", "too-many-digests"],
)
def test_one_outsized_image_does_not_cost_the_others(odd):
    held = made_up_inventory(3)
    read = decode(spec_of(replace(held, images=(odd, *held.images))))
    assert (set(read.images), read.omitted_images) == (set(held.images), 1)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (None, "Expected `object`"),
        ({}, "formatVersion"),
        ({"formatVersion": 2}, "formatVersion is 2, and this release reads 1"),
        (spec_of(Inventory()) | {"linkBytesPerSecond": 0}, "linkBytesPerSecond"),
        (spec_of(Inventory()) | {"diskBytes": -1}, "diskBytes"),
        (spec_of(Inventory()) | {"writtenAt": "yesterday"}, "writtenAt"),
        (packed_with(layers="not base64!"), "packed.layers"),
        (packed_with(layers=b"short"), "packed.layers is cut short"),
        (packed_with(layers=b""), "disagrees"),
        (packed_with(layers=b"\xff" * 24), "over the limit"),
        (packed_with(names="one\n"), "disagree on the number"),
        (packed_with(images=records((0, 0, 12, 2), (1, 4, 8, 2))), r"images\[1\] starts with"),
        (packed_with(names="\n" * 10_001), "over the limit of 10000"),
        (packed_with(names="x" * 2**20), "over the limit of 1048576"),
        (
            packed_with(
                names="\n" * 999,
                layers=bytes(24 * 500),
                images=records((0, 0, 500, 0), *[(0, 500, 0, 0)] * 998),
            ),
            "200000 in all",
        ),
    ],
)
def test_a_corrupt_inventory_is_refused_with_its_cause(spec, cause):
    with pytest.raises(ValueError, match=cause):
        decode(spec)


@seeded
@given(st.integers(0, 10_000), st.binary(max_size=3))
def test_damage_anywhere_gives_an_inventory_or_a_value_error(position, damage):
    data = json.dumps(spec_of(made_up_inventory(2, own_layers=1))).encode()
    position %= len(data)
    try:
        read = inventory.decode(data[:position] + damage + data[position + len(damage) :])
    except ValueError:
        return
    assert len(read.images) == 2


def test_a_corrupt_inventory_does_not_spoil_its_list():
    items = [{"metadata": {"name": "bad"}, "spec": 7}, inventory.to_resource("good", made_up_inventory(1))]
    _, good = msgspec.json.decode(json.dumps(items), type=list[inventory.NodeInventory])
    assert inventory.decode(good.spec) == made_up_inventory(1)
