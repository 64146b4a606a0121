"""kube-scheduler's extender protocol (`k8s.io/kube-scheduler/extender/v1`), for the prioritize verb."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, json

from extender.kube.pods import PodObject
from ldls.cluster.decisions import Decision
from ldls.errors import InputError

MAX_REQUEST_BYTES = 16 << 20
MAX_NODES = 20_000
MAX_NAME_CHARS = 253

# kube-scheduler pays for each entry of a reply, and gives a node that is left out 0.
LISTED_IN_FULL = 32
GRADED_NODES = 100


class _Metadata(Struct):
    name: str


class _Node(Struct):
    metadata: _Metadata


class _NodeList(Struct):
    items: list[_Node] | None = None


class _Arguments(Struct, rename="pascal"):
    pod: PodObject
    node_names: list[str] | None = None
    nodes: _NodeList | None = None  # in place of the names, unless `nodeCacheCapable` is set


class HostPriority(Struct, rename="pascal", gc=False):
    host: str
    score: int


_decode = json.Decoder(_Arguments).decode


def decode_request(body: bytes) -> tuple[PodObject, list[str]]:
    try:
        arguments = _decode(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not kube-scheduler's ExtenderArgs: {error}") from error
    names = arguments.node_names
    if names is None:
        if arguments.nodes is None:
            raise InputError("the body has neither `NodeNames` nor `Nodes`; list the nodes to score")
        names = [node.metadata.name for node in arguments.nodes.items or ()]
    if len(names) > MAX_NODES:
        raise InputError(f"the body has {len(names)} nodes, over the limit of {MAX_NODES}")
    return arguments.pod, names


def encode_reply(decision: Decision, names: Sequence[str]) -> bytes:
    """Every node of a small request. Of a large one, the best keep their scores and zeros are left out."""
    view, scores = decision.situation.view, decision.scores[0]
    (columns,) = view.feasible[0].nonzero()
    if len(columns) > LISTED_IN_FULL:
        (columns,) = scores.nonzero()
    if len(columns) > GRADED_NODES:
        # Masked nodes have 0, so the rest can only drop to 0 when there are none.
        bottom = int(np.count_nonzero(decision.mask.allowed) < np.count_nonzero(view.feasible))
        rank = scores[columns] + view.free_slots[0, columns] / (view.slots[0, columns] + 1)
        best = columns[np.argpartition(rank, -GRADED_NODES)[-GRADED_NODES:]]
        if bottom:
            scores, graded = np.minimum(scores, bottom), scores
            scores[best] = graded[best]
        else:
            columns = best
    hosts = map(names.__getitem__, columns.tolist())
    return json.encode(list(map(HostPriority, hosts, scores[columns].tolist())))
