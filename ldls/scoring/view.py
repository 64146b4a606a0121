"""All that scoring may know. The extender and the simulator each fill one in; nothing else is shared."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class View(Struct):
    """One pod against every node, for a batch of episodes. The extender's batch is one.

    The pod's layers are those of all its images, each once, plus one row for each image's record. A record
    has no bytes; it is absent where the kubelet would pull that image. Sizes are compressed bytes. Layers
    that are always held together may share a row, and rows of zeros pad the batch.
    """

    # [episode]
    always_pulls: Floats  # images that are pulled even where they are present
    run_gcycles: Floats  # expected work; 0 for a service, or when unknown

    # [episode, layer]
    layer_ids: Ints  # the same for a layer in every view, below `History.layers`; 0 pads
    layer_bytes: Floats
    layer_is_record: Floats

    # [episode, layer, node], 0 or 1
    absent: Floats  # neither unpacked nor booked; 1 on nodes that are not `alive`
    blob_only: Floats | None  # absent, but needing no download; None if that holds nowhere

    # [episode, node]. Rates are positive, also on nodes that are not `alive`.
    alive: Bools  # this column is a node of the cluster
    feasible: Bools  # kube-scheduler offers it for this pod
    wait_s: Floats  # until the booked layers that this pod needs have arrived (Eq. 13)
    queue_s: Floats  # until all booked pulls are done (Eq. 10)
    pulls: Floats  # booked pulls
    parallel: Bools  # pulls share the link instead of queueing
    link_bytes_per_s: Floats
    peer_bytes_per_s: Floats  # for layers that another node holds; the link's rate with no mirror
    unpack_bytes_per_s: Floats
    cpu_ghz: Floats
    slots: Floats  # pods like this one that would fit the empty node; at least 1
    free_slots: Floats  # pods like this one that still fit
    siblings: Floats  # unfinished pods of this pod's workload
    disk_bytes: Floats  # positive
    disk_used_bytes: Floats  # booked layers included

    # [episode, layer, node]: 1 where the node is of a platform that has no use for the layer, and so is
    # not `absent` though it holds no copy. None in a fleet of one platform.
    foreign: Floats | None = None

    def node_load(self) -> Floats:
        """[episode, node]: the share of its slots in use."""
        load: Floats = np.maximum(1 - self.free_slots / self.slots, 0)
        return load

    def load(self) -> Floats:
        """[episode]: its mean, without nodes of one full slot: one too small for the pod shows as that."""
        counted = self.alive & (self.slots + self.free_slots > 1)
        nodes = np.maximum(counted.sum(axis=1, dtype=np.float32), 1)
        load: Floats = np.vecdot(self.node_load(), counted) / nodes
        return load

    def held(self) -> Floats:
        """[episode, layer, node]: 1 where the layer is unpacked or booked."""
        return 1 - self.absent if self.foreign is None else 1 - self.absent - self.foreign
