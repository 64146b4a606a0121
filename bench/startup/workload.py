"""What a seed decides: the images, the links and the arrivals. Every scheduler gets the same."""

import csv
import hashlib
import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from ldls.errors import InputError
from ldls.formats.catalog import Catalog, CatalogImage

NODES = 6
LINK_MBPS = (50, 200)
PODS_PER_NODE = 6
IMAGES = 24
PODS = 120
PODS_PER_S = 0.5
ZIPF = 1.0
DURATION_S = (4, 20)
RATE_ERROR = 0.02  # the agents learn each link's rate about this well from the calibration pull
TCP_PAYLOAD_SHARE = 1448 / 1514  # a link's rate counts Ethernet, IP and TCP headers


class Arrival(NamedTuple):
    time_s: float
    image: str
    duration_s: float


@dataclass(frozen=True)
class Workload:
    seed: int
    link_mbps: list[int]
    images: list[CatalogImage]
    arrivals: list[Arrival]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


def draw(catalog: Catalog, seed: int) -> Workload:
    if len(catalog.images) < IMAGES:
        raise InputError(f"the catalog has {len(catalog.images)} `images`; give one with {IMAGES} or more")
    generator = random.Random(seed)
    images = generator.sample(catalog.images, IMAGES)  # in order of popularity
    link_mbps = [generator.randint(*LINK_MBPS) for _ in range(NODES)]
    chosen = generator.choices(images, weights=[rank**-ZIPF for rank in range(1, IMAGES + 1)], k=PODS)
    times_s = itertools.accumulate([generator.expovariate(PODS_PER_S) for _ in range(PODS - 1)], initial=0.0)
    arrivals = [
        Arrival(round(time_s, 3), image.name, round(generator.uniform(*DURATION_S), 1))
        for time_s, image in zip(times_s, chosen, strict=True)
    ]
    return Workload(seed, link_mbps, images, arrivals)


def write_scenario(workload: Workload, pulls: str, costs: dict[str, float], folder: Path) -> Path:
    """Describe the same workload and cluster to the simulator."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "catalog.json").write_bytes(msgspec.json.encode(Catalog(tuple(workload.images))))
    with (folder / "trace.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Arrival._fields, *workload.arrivals])
    nodes = [
        {
            "count": 1,
            "bandwidth_mbps": round(mbps * TCP_PAYLOAD_SHARE, 1),
            "cpu_ghz": 1,
            "disk_gb": 100,
            "max_containers": PODS_PER_NODE,
            "unpack_mb_per_s": costs["unpack_mb_per_s"],
            "pulls": pulls,
        }
        for mbps in workload.link_mbps
    ]
    scenario = {
        "physics": "containerd",
        "catalog": "catalog.json",
        "nodes": nodes,
        "overheads": {name: costs[name] for name in ("pull_s", "start_s", "stop_s")},
        "knowledge": {"rate_error": RATE_ERROR},
        "workload": {"trace": "trace.csv"},
    }
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump(scenario, sort_keys=False, default_flow_style=None, width=200))
    return path
