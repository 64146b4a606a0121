"""Small worlds written out by hand: images as named layers, pods as rows of a trace."""

import numpy as np

from ldls.formats.catalog import Catalog, CatalogImage, CatalogLayer, encode_catalog
from ldls.formats.scenario import Knowledge, NodeGroup, Scenario, Workload, encode_scenario
from ldls.formats.trace import Arrival, Trace, encode_trace
from sim.scheduling.batch import Batch
from sim.world.world import Setting

MB = 1_000_000


def node(**fields):
    """By default 10 MB take 1 s to download and 0.1 s to unpack."""
    usual = {"bandwidth_mbps": 80, "cpu_ghz": 1, "disk_gb": 100, "max_containers": 8, "unpack_mb_per_s": 100}
    return NodeGroup(**{"count": 1} | usual | fields)


def pod(time_s, images, duration_s=10, **fields):
    return Arrival(time_s, tuple(images.split()), duration_s, **fields)


def world(nodes, images, pods, **fields):
    catalog = Catalog(
        tuple(
            CatalogImage(name, tuple(CatalogLayer(layer, int(mb * MB)) for layer, mb in layers.items()))
            for name, layers in images.items()
        )
    )
    fields = {"knowledge": Knowledge(rate_error=0)} | fields
    scenario = Scenario(catalog="given", nodes=nodes, workload=Workload(trace="given"), **fields)
    return Setting(scenario, catalog, Trace(pods, names_images=True)).draw(0)


def saved(folder, nodes, pods, holdings=()):
    base = CatalogLayer("base", 100 * MB)
    images = tuple(CatalogImage(name, (base, CatalogLayer(name, 10 * MB))) for name in ("old", "new"))
    (folder / "catalog.json").write_bytes(encode_catalog(Catalog(images, holdings=holdings)))
    (folder / "trace.csv").write_bytes(encode_trace(pods))
    scenario = Scenario(catalog="catalog.json", nodes=nodes, workload=Workload(trace="trace.csv"))
    (folder / "scenario.yaml").write_bytes(encode_scenario(scenario))
    return folder / "scenario.yaml"


def pinned(a_world, *nodes):
    """The outcome of placing the pods on these nodes, in order."""
    return Batch([a_world]).run(lambda turn: np.array([nodes[turn.batch.placed]]))[0]


def turn_after(a_world, *nodes):
    """The next pod's turn, once the first ones are placed on these nodes."""
    batch = Batch([a_world])
    for each in nodes:
        batch.place(batch.next_turn(), np.array([each]))
    return batch.next_turn()
