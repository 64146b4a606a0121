"""Kubernetes objects for tests and benchmarks, with images described as lists of named layers."""

import hashlib
import time

from ldls.formats.inventory import HeldImage, Inventory, to_resource
from ldls.images.layers import key_of, layers_of
from ldls.images.reference import parse

MB = 1_000_000


def digest(text):
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def image(name, **layers_mb):
    """An image whose layers are the keywords, base first. Its digest is `digest(name)`."""
    layers = layers_of(
        [digest(layer) for layer in layers_mb],
        [(digest(f"{layer}.gz"), int(mb * MB)) for layer, mb in layers_mb.items()],
    )
    return HeldImage((parse(name).tagged,), (key_of(digest(name)),), layers)


def held(*images, **fields):
    defaults = {
        "snapshots": frozenset(layer.chain for each in images for layer in each.layers),
        "written_at_s": int(time.time()),
        "heartbeat_s": 20,
    }
    return Inventory(images=images, **defaults | fields)


def inventory(name, *images, **fields):
    return to_resource(name, held(*images, **fields))


def node(name, *, labels=None, arch="amd64", version="v1.34.3", images=None, **allocatable):
    status = {
        "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"} | allocatable,
        "nodeInfo": {"architecture": arch, "operatingSystem": "linux", "kubeletVersion": version},
    }
    if images:
        status["images"] = [{"names": [each], "sizeBytes": mb * MB} for each, mb in images.items()]
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def container(name, image_name, policy="IfNotPresent", **requests):
    resources = {"resources": {"requests": requests}} if requests else {}
    return {"name": name, "image": image_name, "imagePullPolicy": policy} | resources


def pod(name, *images, on=None, policy="IfNotPresent", requests=None, metadata=None, **spec):
    containers = [container(f"c{i}", each, policy, **requests or {}) for i, each in enumerate(images)]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "uid": f"uid-{name}"} | (metadata or {}),
        "spec": {"containers": containers, "schedulerName": "ldls"} | ({"nodeName": on} if on else {}) | spec,
        "status": {"phase": "Pending"},
    }


def with_status(a_pod, phase, state):
    image_id = "" if "waiting" in state else "sha256:1"
    statuses = [{"name": c["name"], "imageID": image_id, "state": state} for c in a_pod["spec"]["containers"]]
    return a_pod | {"status": {"phase": phase, "containerStatuses": statuses}}


def running(a_pod):
    return with_status(a_pod, "Running", {"running": {}})


def succeeded(a_pod, seconds):
    times = {"startedAt": "2027-01-01T00:00:00Z", "finishedAt": f"2027-01-01T00:00:{seconds:02}Z"}
    return with_status(a_pod, "Succeeded", {"terminated": times})


def request(a_pod, *names):
    return {"Pod": a_pod, "Nodes": None, "NodeNames": list(names)}
