"""Random scenarios to train on. They are drawn as ratios, which is all that the features show."""

import math
from typing import Any, NamedTuple

import numpy as np

from ldls.formats import scenario as s
from sim.world.fleet import BYTES_PER_MBIT


class Shape(NamedTuple):
    """What the worlds of one batch share."""

    nodes: int
    tasks: int


def random_shape(quantile: float, rng: np.random.Generator) -> Shape:
    """Mostly small fleets, which are cheap to simulate and where a placement matters most."""
    nodes = math.exp(np.interp(quantile, (0, 0.2, 0.97, 1), np.log((3, 9, 120, 400))))
    return Shape(round(nodes), round(np.clip(nodes * _log_uniform(rng, 12, 700), 40, 6000)))


def random_scenario(shape: Shape, rng: np.random.Generator) -> s.Scenario:
    def sometimes(share: float) -> bool:
        return bool(rng.random() < share)

    def around(middle: float, ratio: float) -> tuple[float, float]:
        return 2 * middle / (1 + ratio), 2 * middle * ratio / (1 + ratio)

    nodes = max(3, round(shape.nodes * rng.uniform(0.7, 1)))
    # Disks can be too small for the catalog only where there are many images for each node.
    tight = shape.tasks > 120 * nodes and sometimes(0.5)
    pods_per_image = _log_uniform(rng, 4, 14 if tight else 90)
    images = round(np.clip(shape.tasks / pods_per_image, 8, 900))
    slots = round(_log_uniform(rng, 3, 32 if sometimes(0.2) else 12))
    image_mb = _log_uniform(rng, 60, 6000)
    pull_s = _log_uniform(rng, 6, 100)
    unpack_share = _log_uniform(rng, 0.03, 0.6)
    link_mbps = image_mb * 1e6 / BYTES_PER_MBIT / (pull_s * (1 - unpack_share))
    # If every pod pulled its whole image, each link would be this busy.
    rate_per_s = _log_uniform(rng, 0.15, 1.8) * nodes / pull_s
    # A fleet with few slots needs more of them spare, or bursts queue for a slot whatever the policy.
    run_s = rng.uniform(0.04, min(0.55, 0.06 * (nodes * slots) ** 0.5)) * nodes * slots / rate_per_s
    span_s, peaks = shape.tasks / rate_per_s, None
    # A peak has to last some run times, and to come more than once.
    if shape.tasks > 30 * nodes * slots and sometimes(0.3):
        share, times = rng.uniform(0.05, 0.3), _log_uniform(rng, 3, 10)
        peaks = s.Peaks(every_s=span_s / rng.uniform(3, 8), share=share, times=times)
        peak_rate_per_s = rate_per_s * times / (1 - share + share * times)
        run_s = rng.uniform(0.5, 1) * nodes * slots / peak_rate_per_s
    catalogs_held = _log_uniform(rng, 0.25, 0.7) if tight else _log_uniform(rng, 1, 25)
    disk_images = max(catalogs_held * images / nodes, _log_uniform(rng, 10, 30))

    def group(count: int, **timing: Any) -> s.NodeGroup:
        return s.NodeGroup(
            count=count,
            bandwidth_mbps=around(link_mbps, link_ratio),
            cpu_ghz=around(1, cpu_ratio),
            disk_gb=around(disk_images * image_mb / 1000, disk_ratio),
            max_containers=(slots // 2 + 1, slots * 3 // 2) if mixed_sizes else slots,
            unpack_mb_per_s=around(image_mb / (pull_s * unpack_share), 2 if mixed_sizes else 1),
            pulls="parallel" if parallel else "serial",
            **timing,
        )

    link_ratio, disk_ratio = _log_uniform(rng, 1, 16), _log_uniform(rng, 1, 4)
    cpu_ratio = _log_uniform(rng, 1.1, 2) if sometimes(0.45) else 1
    mixed_sizes, parallel = sometimes(0.15), sometimes(0.25)
    churned = nodes // 5 if sometimes(0.1) else 0
    groups = [group(nodes - 2 * churned)]
    if churned:
        groups += [group(churned, join_s=(0, span_s)), group(churned, leave_s=(1, 1 + span_s))]
    # Where every pod is a service, no run time is known.
    services = (
        None,
        s.Services(share=0.05, lifetime_s=(run_s, 12 * run_s)),
        s.Services(share=1, lifetime_s=around(run_s, 8)),
    )
    return s.Scenario(
        catalog=s.GENERATED,
        images=images,
        generator=s.Generator(
            mean_image_mb=image_mb, sharing=0.9 * rng.random() ** 2, size_spread=rng.uniform(0.5, 1.6)
        ),
        nodes=groups,
        mirror=s.Mirror(bandwidth_mbps=link_mbps * _log_uniform(rng, 3, 30)) if sometimes(0.07) else None,
        knowledge=s.Knowledge(rate_error=rng.uniform(0.05, 0.3), inventory_lag_s=_log_uniform(rng, 1, 60)),
        workload=s.Workload(
            tasks=shape.tasks,
            rate_per_s=rate_per_s,
            work_gcycles=around(run_s, _log_uniform(rng, 3, 20)),
            zipf=rng.uniform(0.6, 1.2) if sometimes(0.9) else rng.uniform(0, 0.6),
            burst=(1, round(_log_uniform(rng, 2, 12))) if sometimes(0.55) else 1,
            peaks=peaks,
            always_share=rng.uniform(0, 0.6) if sometimes(0.08) else 0,
            sidecars=s.Sidecars(share=rng.uniform(0.1, 0.7)) if sometimes(0.1) else None,
            services=services[rng.choice(3, p=(0.8, 0.1, 0.1))],
            rollouts=s.Rollouts(every_s=span_s / _log_uniform(rng, 5, 100)) if sometimes(0.2) else None,
        ),
    )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
