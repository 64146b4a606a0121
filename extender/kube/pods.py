"""Pod objects."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Raw, Struct, convert, field, json

from extender.kube.values import Quantities, amounts, number_label
from ldls.cluster.objects import ImageUse, Pod, Resources, use_of
from ldls.images.reference import MAX_REFERENCE_CHARS, try_parse

RUN_LABEL = "ldls.io/run-seconds"
MAX_IMAGES = 64

# Kubernetes allows none longer, and these are kept in memory.
Name = Annotated[str, Meta(max_length=253)]

# What kube-scheduler's scoring assumes of a container that requests nothing.
_ASSUMED_REQUESTS: Quantities = {"cpu": "100m", "memory": "200Mi"}
_PULL_FAILURES = frozenset(
    {
        "ErrImagePull",
        "ImagePullBackOff",
        "ErrImageNeverPull",
        "ImageInspectError",
        "InvalidImageName",
        "RegistryUnavailable",
        "SignatureValidationFailed",
    }
)
_FAILURES_AFTER_PULL = frozenset(
    {"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff"}
)


class _Fields(Struct, rename="camel", gc=False):
    """Only the fields named are decoded: building whole objects would starve the scoring."""


class _Marks(_Fields):
    run_seconds: str = field(default="", name=RUN_LABEL)


class _Owner(_Fields):
    uid: str = ""
    controller: bool | None = None


class _Metadata(_Fields):
    name: Name = ""
    namespace: Name = "default"
    uid: Name = ""
    labels: _Marks | None = None
    annotations: _Marks | None = None
    owner_references: list[_Owner] | None = None
    deletion_timestamp: str | None = None


class _Resources(_Fields):
    requests: Quantities | None = None


class _Container(_Fields):
    name: str = ""
    image: str = ""
    image_pull_policy: Name = ""
    resources: _Resources | None = None
    restart_policy: str | None = None


class _ImageVolume(_Fields):
    reference: str = ""
    pull_policy: Name = ""


class _Volume(_Fields):
    image: _ImageVolume | None = None


class _Named(_Fields):
    name: str = ""


class _Spec(_Fields):
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    volumes: list[_Volume] | None = None
    resources: _Resources | None = None
    overhead: Quantities | None = None
    image_pull_secrets: list[_Named] | None = None
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    restart_policy: str = "Always"


class _Stage(_Fields):
    reason: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _State(_Fields):
    waiting: _Stage | None = None
    running: _Stage | None = None
    terminated: _Stage | None = None


class _ContainerStatus(_Fields):
    name: str = ""
    image_id: str = field(default="", name="imageID")
    state: _State = field(default_factory=_State)


class _Condition(_Fields):
    reason: str = ""


class _Status(_Fields):
    phase: str = "Pending"
    conditions: list[_Condition] | None = None
    container_statuses: list[_ContainerStatus] | None = None
    init_container_statuses: list[_ContainerStatus] | None = None


class PodObject(_Fields, kw_only=True):
    metadata: _Metadata = field(default_factory=_Metadata)
    spec: _Spec
    status: _Status = field(default_factory=_Status)

    @property
    def key(self) -> str:
        return self.metadata.uid or f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def pull_secrets(self) -> tuple[str, ...]:
        return tuple([f"{self.metadata.namespace}/{s.name}" for s in self.spec.image_pull_secrets or ()])


_decoder = json.Decoder(PodObject)


def decode_pod(data: bytes | Raw) -> PodObject:
    return _decoder.decode(data)


def pod_from_dict(pod: dict[str, object]) -> Pod:
    return pod_of(convert(pod, PodObject))


def pod_of(pod: PodObject) -> Pod:
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    containers = [*(spec.init_containers or ()), *(spec.containers or ())]
    volumes = [(v.image.reference, v.image.pull_policy) for v in spec.volumes or () if v.image]
    images = _images(volumes + [(c.image, c.image_pull_policy) for c in containers])

    statuses = [*(status.init_container_statuses or ()), *(status.container_statuses or ())]
    started = {s.name for s in statuses if _has_its_image(s)}
    pulled: tuple[ImageUse, ...] = ()
    if status.phase == "Succeeded" or (status.phase == "Running" and not statuses):
        pulled = images
    elif started:
        # The kubelet pulls image volumes before any container's image.
        there = volumes + [(c.image, c.image_pull_policy) for c in containers if c.name in started]
        records = {image.record for image in _images(there)}
        pulled = images if len(records) == len(images) else tuple(i for i in images if i.record in records)
    pull_failed = any(s.state.waiting and s.state.waiting.reason in _PULL_FAILURES for s in statuses)

    run_text = (metadata.labels and metadata.labels.run_seconds) or (
        metadata.annotations and metadata.annotations.run_seconds
    )
    return Pod(
        uid=pod.key,
        images=images,
        requests=requests_of(spec),
        node=spec.node_name,
        pulled=pulled,
        stalled=pull_failed or metadata.deletion_timestamp is not None,
        finished=status.phase in ("Succeeded", "Failed"),
        service=spec.restart_policy == "Always",
        unsized=not (_requests_cpu(spec) or all(map(_requests_cpu, spec.containers or ()))),
        owner=next((owner.uid for owner in metadata.owner_references or () if owner.controller), ""),
        labelled_run_s=number_label(RUN_LABEL, run_text or "", zero_allowed=True),
        ran_s=_ran_s(status) if status.phase == "Succeeded" else None,
    )


def _images(named: list[tuple[str, str]]) -> tuple[ImageUse, ...]:
    """Each image once, in pull order. A name that no runtime could pull costs nothing anywhere."""
    images: dict[int, ImageUse] = {}
    for text, policy in named:
        image = _use(text, policy) if len(text) <= MAX_REFERENCE_CHARS else None
        if image and (image.always or image.record not in images):
            images[image.record] = image
        if len(images) == MAX_IMAGES:
            break
    return tuple(images.values())


@lru_cache(maxsize=2048)
def _use(text: str, policy: str) -> ImageUse | None:
    if (reference := try_parse(text)) is None:
        return None
    always = policy == "Always" or (not policy and reference.tag == "latest")
    return use_of(reference, always=always, never=policy == "Never")


def _requests_cpu(part: _Spec | _Container) -> bool:
    return bool(part.resources and part.resources.requests and "cpu" in part.resources.requests)


def _has_its_image(status: _ContainerStatus) -> bool:
    waiting = status.state.waiting
    if waiting and waiting.reason in _PULL_FAILURES:
        return False
    return bool(
        status.image_id or status.state.running or (waiting and waiting.reason in _FAILURES_AFTER_PULL)
    )


def requests_of(spec: _Spec, assumed: Quantities = _ASSUMED_REQUESTS) -> Resources:
    """max(containers + all sidecars, each init container + earlier sidecars), as kube-scheduler has it."""
    total: defaultdict[str, float] = defaultdict(float)
    peaks: list[tuple[str, float]] = []
    for container in spec.init_containers or ():
        for resource, amount in _container_requests(container, assumed).items():
            peaks.append((resource, total[resource] + amount))
            if container.restart_policy == "Always":
                total[resource] += amount
    for container in spec.containers or ():
        for resource, amount in _container_requests(container, assumed).items():
            total[resource] += amount
    for resource, peak in peaks:
        total[resource] = max(total[resource], peak)
    if spec.resources and spec.resources.requests:
        total |= amounts(spec.resources.requests)
    for resource, amount in amounts(spec.overhead or {}).items():
        total[resource] += amount
    return tuple(total.items())


def _container_requests(container: _Container, assumed: Quantities) -> dict[str, float]:
    return amounts({**assumed, **((container.resources and container.resources.requests) or {})})


def _ran_s(status: _Status) -> float | None:
    ends = [s.state.terminated for s in status.container_statuses or () if s.state.terminated]
    spans = [
        end.finished_at.timestamp() - end.started_at.timestamp()
        for end in ends
        if end.started_at and end.finished_at
    ]
    return max(0.0, *spans) if spans else None
