"""kube-scheduler's extender protocol (`k8s.io/kube-scheduler/extender/v1`), for the prioritize verb."""

from collections.abc import Sequence

from msgspec import Struct, json

from extender.kube.pods import Name, PodObject
from ldls.cluster.decisions import Decision
from ldls.errors import InputError

MAX_REQUEST_BYTES = 16 << 20
MAX_NODES = 20_000

# kube-scheduler pays for each entry of a reply and gives 0 to a node that is left out, so zeros are
# written only for a request small enough to be read by a person.
LISTED_IN_FULL = 32


class _Metadata(Struct):
    name: Name


class _Node(Struct):
    metadata: _Metadata


class _NodeList(Struct):
    items: list[_Node] | None = None


class _Arguments(Struct, rename="pascal"):
    pod: PodObject
    node_names: list[Name] | None = None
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
    scores = decision.scores[0]
    (columns,) = decision.situation.view.feasible[0].nonzero()
    if len(columns) > LISTED_IN_FULL:
        (columns,) = scores.nonzero()
    hosts = map(names.__getitem__, columns.tolist())
    return json.encode(list(map(HostPriority, hosts, scores[columns].tolist())))
