"""A scenario with the files that it names, and the world that each seed makes of it."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ldls.errors import InputError
from ldls.formats.catalog import Catalog, CatalogImage, read_catalog
from ldls.formats.files import TYPO_LIKENESS, suggest
from ldls.formats.scenario import GENERATED, Scenario, read_scenario
from ldls.formats.trace import Trace, read_trace
from sim.world import paper
from sim.world.fleet import Fleet, draw_fleet, named_nodes
from sim.world.generator import DEFAULT_IMAGES, generate_catalog
from sim.world.rows import pack_rows
from sim.world.workload import Pods, draw_pods

Seed = int | tuple[int, ...]


class Application(NamedTuple):
    """A pod template in terms of rows. An image is known by its record, which is its last row."""

    images: tuple[tuple[int, ...], ...]
    rows: tuple[int, ...]  # of all its images, each once
    always: bool
    service: bool


@dataclass(frozen=True)
class World:
    """Everything random about a run, so that every policy meets the same."""

    scenario: Scenario
    fleet: Fleet
    row_bytes: list[float]
    applications: list[Application]
    pods: Pods
    ties: np.random.SeedSequence  # for kube-scheduler's choice among equals
    held: dict[int, list[tuple[int, ...]]] = field(default_factory=dict)  # the images that a node joins with


@dataclass(frozen=True)
class Setting:
    scenario: Scenario
    catalog: Catalog | None = None  # None: each seed generates its own
    trace: Trace | None = None

    def draw(self, seed: Seed) -> World:
        scenario = self.scenario
        *streams, ties = np.random.SeedSequence(seed).spawn(4)
        catalog_rng, fleet_rng, pods_rng = map(np.random.default_rng, streams)
        as_paper = scenario.physics == paper.PAPER
        catalog = self.catalog or (
            paper.table4_catalog()
            if as_paper
            else generate_catalog(scenario.generator, scenario.images or DEFAULT_IMAGES, catalog_rng)
        )
        sampled = None if self.trace and self.trace.names_images else scenario.images
        images = [catalog.images[i] for i in catalog_rng.permutation(len(catalog.images))[:sampled]]
        fleet = draw_fleet(scenario, fleet_rng)
        templates, pods = draw_pods(scenario.workload, images, self.trace, fleet.cpu_ghz.mean(), pods_rng)

        held = _held_images(catalog, fleet)
        groups = (*(template.images for template in templates), *held.values())
        # By identity: hashing an image reads all its layers, and many nodes hold the same ones.
        used = list(dict.fromkeys({id(image): image for group in groups for image in group}.values()))
        row_bytes, image_rows = paper.layer_rows(catalog.images, used) if as_paper else pack_rows(used)
        rows_of = dict(zip(used, image_rows, strict=True))
        applications = []
        for template in templates:
            own = tuple(dict.fromkeys(rows_of[image] for image in template.images))
            rows = tuple(dict.fromkeys(row for image in own for row in image))
            applications.append(Application(own, rows, template.always, template.service))
        named_rows = {image.name: rows for image, rows in rows_of.items()}
        held_rows = {node: [named_rows[image.name] for image in own] for node, own in held.items()}
        return World(scenario, fleet, row_bytes, applications, pods, ties, held_rows)


def _held_images(catalog: Catalog, fleet: Fleet) -> dict[int, list[CatalogImage]]:
    """A catalog may be shared by scenarios, so holdings of nodes that this one lacks are passed over."""
    named = {image.name: image for image in catalog.images} if catalog.holdings else {}
    held: dict[int, list[CatalogImage]] = {}
    for holding in catalog.holdings:
        for node in fleet.named.get(holding.node.casefold(), ()):
            held.setdefault(node, []).extend(named[name] for name in holding.images)
    return held


def scenario_files(path: Path, setting: Setting) -> list[Path]:
    """The files that `load_setting` read."""
    names = (setting.scenario.catalog if setting.catalog else None, setting.scenario.workload.trace)
    return [path, *(path.parent / name for name in names if name)]


def load_setting(path: Path) -> Setting:
    scenario = read_scenario(path)
    if scenario.physics == paper.PAPER:
        scenario = paper.as_simulated(path, scenario)
    catalog = None if scenario.catalog.lower() == GENERATED else _load_catalog(path, scenario.catalog)
    if catalog and scenario.images and scenario.images > len(catalog.images):
        raise InputError(f"{path}: images: the catalog has only {len(catalog.images)}; lower the number")
    if not scenario.workload.trace:
        return Setting(scenario, catalog)
    trace_path = path.parent / scenario.workload.trace
    trace = read_trace(trace_path)
    if scenario.physics == paper.PAPER:
        paper.check_trace(trace_path, trace)
    if trace.names_images:
        _refuse_application_keys(path, scenario)
        known = {image.name for image in catalog.images} if catalog else set()
        for name in (name for arrival in trace.arrivals for name in arrival.names if name not in known):
            close = [
                f"did you mean {each!r}?" for each in get_close_matches(name.lower(), known, 1, TYPO_LIKENESS)
            ]
            fix = close[0] if close else "add it, or rename the column to `app`"
            raise InputError(f"{trace_path}: image {name!r} is not in the catalog; {fix}")
    nodes = named_nodes(scenario)
    for needs in dict.fromkeys(arrival.needs for arrival in trace.arrivals):
        for name in (name for name in (needs.nodes if needs else ()) if name not in nodes):
            fix = suggest(name, nodes) if nodes else f"give a group of `nodes` in {path.name} that `name`"
            raise InputError(f"{trace_path}: allowed_nodes: no node or pool is called {name!r}; {fix}")
    return Setting(scenario, catalog, trace)


def _load_catalog(path: Path, name: str) -> Catalog:
    catalog_path = path.parent / name
    try:
        catalog_path.stat()
    except OSError as error:
        fix = f"give a path relative to the scenario, or `{GENERATED}`"
        raise InputError(f"{path}: catalog: {catalog_path}: {error.strerror}; {fix}") from None
    return read_catalog(catalog_path)


def _refuse_application_keys(path: Path, scenario: Scenario) -> None:
    """These shape the applications that a seed makes up, and a trace that names images has its own."""
    in_workload = scenario.workload.given("always_share", "sidecars", "services")
    for key in (*scenario.given("images"), *(f"workload.{name}" for name in in_workload)):
        raise InputError(
            f"{path}: {key}: has no effect on a trace with an `image` column;"
            " remove it, or rename the column to `app`"
        )
