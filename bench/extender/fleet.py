"""A synthetic fleet for the extender's benchmarks: objects of the sizes that a real cluster has."""

import random
import time
from datetime import UTC, datetime
from functools import cache

from ldls.formats.inventory import to_resource
from tests.extender import objects

CATALOG_IMAGES = 1000
IMAGES_PER_NODE = 100
IMAGE_SETS = 250  # nodes repeat these, which spares the generator and not the extender
STATUS_IMAGES = 50

# About 2 KiB that the extender has to skip in every pod.
_MANAGED_FIELDS = [
    {
        "manager": manager,
        "operation": "Update",
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:spec": {f"f:field-{i}": {".": {}, "f:name": {}} for i in range(24)}},
    }
    for manager in ("kube-controller-manager", "kubelet")
]


@cache
def catalog():
    return [_image(index) for index in range(CATALOG_IMAGES)]


def _image(i):
    """8 layers: 2 from one of 10 bases, 3 from one of 100 runtimes, and 3 of its own."""
    layers = {}
    for family, count in ((f"base{i % 10}", 2), (f"runtime{i % 100}", 3), (f"app{i}", 3)):
        sizes = random.Random(family)
        layers |= {f"{family}_{depth}": sizes.uniform(1, 60) for depth in range(count)}
    return objects.image(f"registry.example/team-{i % 40}/app-{i}:1.{i % 7}", **layers)


@cache
def _image_set(seed):
    return random.Random(seed).sample(catalog(), IMAGES_PER_NODE)


@cache
def _inventory_spec(seed, own):
    rng = random.Random(seed)
    images = [*map(_image, own), *_image_set(seed)[len(own) :]]
    inventory = objects.held(
        *images,
        blobs=frozenset(layer.blob for image in images for layer in image.layers),
        link_bytes_per_s=rng.uniform(5e6, 50e6),
        unpack_bytes_per_s=rng.uniform(30e6, 50e6),
        cpu_ghz=rng.uniform(2, 3.5),
        disk_bytes=200 * 10**9,
        disk_free_bytes=100 * 10**9,
        heartbeat_s=600,
    )
    return to_resource("", inventory)


def node_name(index):
    return f"ip-10-0-{index // 250}-{index % 250}.internal"


def inventory(index, revision=0, own_images=0):
    """A later revision has other images, which is more change than a real write brings."""
    first = CATALOG_IMAGES + index * own_images
    resource = _inventory_spec((index + revision) % IMAGE_SETS, range(first, first + own_images))
    written_at = datetime.fromtimestamp(int(time.time()), UTC).isoformat()
    return resource | {
        "metadata": {"name": node_name(index)},
        "spec": resource["spec"] | {"writtenAt": written_at},
    }


def node(index):
    name = node_name(index)
    made = objects.node(name, labels={"kubernetes.io/hostname": name}, cpu="32", memory="128Gi")
    made["status"]["images"] = [
        {
            "names": [f"{image.names[0].rpartition(':')[0]}@{objects.digest(image.names[0])}", *image.names],
            "sizeBytes": sum(layer.size_bytes for layer in image.layers),
        }
        for image in _image_set(index % IMAGE_SETS)[:STATUS_IMAGES]
    ]
    return made


def pod(name, rng, *, on=None, among=CATALOG_IMAGES, **spec):
    image = catalog()[rng.randrange(among)]
    return objects.pod(
        name,
        image.names[0],
        on=None if on is None else node_name(on),
        requests={"cpu": "100m", "memory": "128Mi"},
        metadata={"managedFields": _MANAGED_FIELDS, "uid": objects.digest(name)[-36:]},
        **{"restartPolicy": "Never"} | spec,
    )


def populate(api, nodes, pods, own_images=0):
    rng = random.Random(0)
    for index in range(nodes):
        api.create(node(index), inventory(index, own_images=own_images))
    for index in range(pods):
        api.create(objects.running(pod(f"resident-{index}", rng, on=index % nodes)))
    api.forget_events()
