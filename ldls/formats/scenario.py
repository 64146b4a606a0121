"""A scenario: a fleet, a catalog and a workload for the simulator. docs/simulator.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import yaml
from msgspec import Meta

from ldls.errors import InputError
from ldls.formats.files import convert, read_text

GENERATED = "generated"
MAX_NODES = 10_000
MAX_TASKS = 2_000_000
MAX_SCENARIO_CHARACTERS = 8_000_000
UNSEEN_SPACES = {"\t": "the tabs", "\xa0": "the no-break spaces"}

Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]
NonNegative = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=MAX_TASKS)]
# One number, or [low, high] to draw from uniformly.
PAIR = Meta(min_length=2, max_length=2)
Range = Positive | Annotated[tuple[Positive, ...], PAIR]
RangeFromZero = NonNegative | Annotated[tuple[NonNegative, ...], PAIR]
CountRange = Count | Annotated[tuple[Count, ...], PAIR]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if isinstance(value, tuple) and value[0] > value[1]:
                raise ValueError(f"`{name}` is [{value[0]:g}, {value[1]:g}]; write the lower number first")

    def given(self, *names: str) -> list[str]:
        """Those of the keys that are not at their default."""
        defaults = {field.name: field.default for field in msgspec.structs.fields(self)}
        return [name for name in names if getattr(self, name) != defaults[name]]


class Resources(Section, frozen=True, kw_only=True):
    cpu_cores: NonNegative | None = None
    memory_gb: NonNegative | None = None
    gpus: NonNegative | None = None


class NodeGroup(Section, frozen=True, kw_only=True):
    name: str = ""
    pool: str = ""
    count: Annotated[int, Meta(ge=1, le=MAX_NODES)]
    bandwidth_mbps: Range
    cpu_ghz: Range
    disk_gb: Range
    max_containers: CountRange
    unpack_mb_per_s: Range = 60.0
    pulls: Literal["serial", "parallel"] = "serial"
    join_s: RangeFromZero = 0.0
    leave_s: Range | None = None
    allocatable: Resources = Resources()
    taken: Resources = Resources()


class Generator(Section, frozen=True, kw_only=True):
    mean_image_mb: Annotated[float, Meta(ge=1, le=1e6)] = 200.0
    sharing: Share = 0.7
    size_spread: Annotated[float, Meta(ge=0, le=3)] = 0.9


class Mirror(Section, frozen=True, kw_only=True):
    bandwidth_mbps: Range


class Cloud(Section, frozen=True, kw_only=True):
    bandwidth_mbps: Positive
    cpu_ghz: Positive


class Overheads(Section, frozen=True, kw_only=True):
    pull_s: NonNegative = 1.0
    start_s: NonNegative = 1.0
    stop_s: NonNegative = 0.0


class Knowledge(Section, frozen=True, kw_only=True):
    rate_error: Annotated[float, Meta(ge=0, le=0.9)] = 0.2
    inventory_lag_s: NonNegative = 2.0


class Sidecars(Section, frozen=True, kw_only=True):
    share: Share
    images: Count = 3


class Services(Section, frozen=True, kw_only=True):
    share: Share
    lifetime_s: Range


class Rollouts(Section, frozen=True, kw_only=True):
    every_s: Positive
    changed_share: Share = 0.2


class Peaks(Section, frozen=True, kw_only=True):
    every_s: Positive
    share: Annotated[float, Meta(ge=0.001, le=0.999)] = 0.2  # of the time
    times: Annotated[float, Meta(ge=1, le=1e6)] = 5.0  # the rate between peaks


class Workload(Section, frozen=True, kw_only=True):
    tasks: Count | None = None
    rate_per_s: Positive | None = None
    work_gcycles: RangeFromZero | None = None
    zipf: Annotated[float, Meta(ge=0, le=10)] = 0.0
    burst: CountRange = 1
    peaks: Peaks | None = None
    trace: str | None = None
    speedup: Positive = 1.0
    always_share: Share = 0.0
    sidecars: Sidecars | None = None
    services: Services | None = None
    rollouts: Rollouts | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.given("rate_per_s", "work_gcycles", "peaks", "burst", "zipf") if self.trace else ():
            raise ValueError(f"`{name}` and `trace` both given; remove one")
        for name in () if self.trace else ("tasks", "rate_per_s", "work_gcycles"):
            if getattr(self, name) is None:
                raise ValueError(f"`{name}` is missing; add it, or give a `trace`")
        if not self.trace and self.speedup != 1:
            raise ValueError("`speedup` needs a `trace`; remove it, and raise `rate_per_s` instead")


class Recording(Section, frozen=True, kw_only=True):
    """What `ldls record` knows about its own output. It changes the report and not the simulation."""

    startup_mean_s: NonNegative | None = None  # on the cluster itself, under the stock scheduler
    unknown_layers_share: Share = 0.0  # of the pods that may move: those with an image of unknown layers
    measured: list[str] = []
    assumed: list[str] = []


class Scenario(Section, frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1, le=1)] = 1
    physics: Literal["containerd", "paper"] = "containerd"
    catalog: str
    images: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    generator: Generator = Generator()
    nodes: NodeGroup | Annotated[list[NodeGroup], Meta(min_length=1)]
    mirror: Mirror | None = None
    cloud: Cloud | None = None
    overheads: Overheads = Overheads()
    knowledge: Knowledge = Knowledge()
    workload: Workload
    recording: Recording | None = None

    def __post_init__(self) -> None:
        if sum(group.count for group in self.node_groups) > MAX_NODES:
            raise ValueError(f"`nodes` add up to more than the limit of {MAX_NODES}")
        if all(group.leave_s is not None for group in self.node_groups):
            raise ValueError("all `nodes` leave, so late pods could never run; add a group with no `leave_s`")
        if self.catalog.lower() != GENERATED and self.generator != Generator():
            raise ValueError(f"`generator` needs `catalog: {GENERATED}`; remove it, or change the catalog")
        if self.cloud and self.physics != "paper":
            raise ValueError("`cloud` needs `physics: paper`; remove it, or change the physics")

    @property
    def node_groups(self) -> list[NodeGroup]:
        return self.nodes if isinstance(self.nodes, list) else [self.nodes]


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of a repeated key, which would hide half of a pasted file."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        for key, value in mapping.items():
            if str(key).lower() in ("physics", "pulls") and isinstance(value, str):
                mapping[key] = value.lower()
        return mapping


def read_scenario(path: Path) -> Scenario:
    text = read_text(path)
    if len(text) > MAX_SCENARIO_CHARACTERS:
        raise InputError(f"{path}: too long for a scenario; put arrivals in a trace file")
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # These two cannot be seen in an editor, and the parser may trip on them a line later.
        nearby = "".join(text.splitlines()[max(line - 2, 0) : line])
        unseen = next((name for space, name in UNSEEN_SPACES.items() if space in nearby), None)
        fix = f"replace {unseen} there with plain spaces" if unseen else "correct the YAML there"
        raise InputError(f"{path}: line {line}: {error.problem}; {fix}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a YAML scenario: {error}") from None
    return convert(path, document, Scenario)


def encode_scenario(scenario: Scenario) -> bytes:
    # By way of JSON, which has no tuples for the safe dumper to refuse.
    document = {"version": scenario.version} | msgspec.json.decode(msgspec.json.encode(scenario))
    document["nodes"] = document.pop("nodes")  # last, as the longest part
    return yaml.safe_dump(document, sort_keys=False, width=110, allow_unicode=True).encode()
