"""Why each of the best nodes got its score."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ldls.cluster.decisions import Decision
from ldls.cluster.state import Cluster
from ldls.scoring.view import Floats

TOP_NODES = 20


class NodeReasons(Struct):
    node: str
    score: int
    masked: str  # "crowded", "no disk room", "needless pull" or ""
    inventory: str  # "fresh", "stale", "missing" or "corrupt"
    layers: int
    layers_missing: int  # neither held nor booked
    download_bytes: int
    link_bytes_per_s: float
    queue_s: float
    download_s: float
    unpack_s: float
    start_s: float
    compute_s: float
    cost_s: float  # what the policy ranks by


class Explanation(Struct):
    nodes: list[NodeReasons]  # best first
    sources: Sequence[str] = ()  # where the images' layers were learned
    fell_back: bool = False


def explain(decision: Decision, cluster: Cluster) -> Explanation:
    view, times, mask = decision.situation.view, decision.estimate, decision.mask
    is_layer = 1 - view.layer_is_record[0]
    (offered,) = view.feasible[0].nonzero()
    ranked = offered[np.lexsort((decision.cost_s[0, offered], -decision.scores[0, offered]))]

    def reasons(column: int) -> NodeReasons:
        def at(values: Floats) -> float:
            return round(values.item(0, column), 3)

        causes = {"no disk room": mask.no_disk_room, "crowded": mask.crowded}
        own_layers = is_layer if view.foreign is None else is_layer - view.foreign[0, :, column]
        why_masked = next((cause for cause, nodes in causes.items() if nodes[0, column]), "needless pull")
        return NodeReasons(
            node=cluster.nodes.names[column],
            score=decision.scores.item(0, column),
            masked="" if mask.allowed[0, column] else why_masked,
            inventory=cluster.reports.state(column),
            layers=int(own_layers.sum()) if decision.situation.keys else 0,
            layers_missing=int(is_layer @ view.absent[0, :, column]),
            download_bytes=int(at(times.download_bytes)),
            link_bytes_per_s=at(view.link_bytes_per_s),
            queue_s=at(times.queue_s),
            download_s=at(times.download_s),
            unpack_s=at(times.unpack_s),
            start_s=at(times.start_s),
            compute_s=at(times.compute_s),
            cost_s=at(decision.cost_s),
        )

    nodes = [reasons(column) for column in ranked[:TOP_NODES].tolist()]
    return Explanation(nodes, sorted(set(decision.situation.sources)), decision.fell_back)
