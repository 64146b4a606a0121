"""What earlier pods say about later ones: which layers are in demand, and which nodes they depend on."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ldls.scoring.columns import column, columns
from ldls.scoring.estimate import Estimate
from ldls.scoring.view import Bools, Floats, Ints, View

DEMAND_HALF_LIFE_PODS = 2000
PRIOR_BURSTS = 16  # keeps the first few images from looking like all the demand there is
MOST_BURST_PODS = 128  # or a cluster that runs one image for ever would have asked for it only once
SPARE_COPY_RELIEF = 4  # a layer's second copy leaves its first this many times less needed, about
FULL_POWER = 32  # load to this power is near 0 until a fleet is nine tenths full
RESCALE_ABOVE = 1e6


class Totals(Struct):
    """Over recent pods. Each is a `column`."""

    pods: Floats
    bursts: Floats
    burst_bytes: Floats  # of each burst's images
    novel_bursts: Floats  # whose images no node had
    novel_bytes: Floats  # of layers that no node had


class Outlook(Struct):
    """What the history says about one pod. Shares are of recent bursts, the pod's own included."""

    demand: Floats  # [episode, layer]: the share that needed each of the pod's layers
    image_demand: Floats  # a `column`: the same for its images
    found_full: Floats  # a `column`: 1 if a recent pod of these images found the fleet full, fading to 0
    claim: Floats  # [episode, node]: the share that comes to the node for its images
    relied_on_bytes: Floats  # [episode, node]: what a burst would pull without the node, on average
    pulled_bytes: Floats  # [episode, node]: what recent pods have added to the disk


class History:
    """Decaying counts over recent pods, for a batch of episodes. Its size does not grow with them.

    Demand counts bursts, runs of pods with the same images, so that one wide Job is one request.
    """

    def __init__(self, episodes: int, layers: int, nodes: int) -> None:
        self.layers = layers
        # Each pod weighs a little more than the last, which ages all counts without touching them.
        self._weight = 1.0
        self._totals = np.zeros((len(Totals.__struct_fields__), episodes), np.float32)
        # Bursts, what the layer adds to each holder's claim and relied-on bytes, and `found_full`.
        self._by_layer = np.zeros((episodes, layers, 4), np.float32)
        self._by_node = np.zeros((episodes, 3, nodes), np.float32)  # claim, relied-on bytes, pulled bytes
        self._each = np.arange(episodes)[:, None]
        self._last_images = np.zeros(episodes)  # of the burst that is under way; 0 once it is full
        self._burst_pods = np.zeros(episodes, np.int64)

    def totals(self) -> Totals:
        return Totals(*columns(self._totals / self._weight))

    def outlook(self, view: View) -> Outlook:
        by_layer = _rows(self._by_layer, view.layer_ids)
        per_burst = 1 / (column(self._totals[1]) + PRIOR_BURSTS * self._weight)
        own_burst = column(self._starts_burst(view)) * self._weight
        # A pod does not keep its own layers from others by using them.
        own_bytes = (by_layer[:, None, :, 2] @ view.held())[:, 0]
        bursts, _, _, found_full = columns(_of_rarest_image(by_layer, view).T)
        return Outlook(
            demand=(by_layer[:, :, 0] + own_burst) * per_burst,
            image_demand=(bursts + own_burst) * per_burst,
            found_full=found_full / self._weight,
            claim=np.maximum(self._by_node[:, 0], 0) * per_burst,
            relied_on_bytes=np.maximum(self._by_node[:, 1] - own_bytes, 0) * per_burst,
            pulled_bytes=self._by_node[:, 2] / self._weight,
        )

    def is_first_request(self, view: View) -> Bools:
        """[episode]: no recent burst but the pod's own has asked for its images."""
        bursts = _of_rarest_image(_rows(self._by_layer, view.layer_ids), view)[:, 0] / self._weight
        first: Bools = bursts + self._starts_burst(view) < 1.5
        return first

    def observe(self, view: View, estimate: Estimate, nodes: Ints) -> None:
        """Count one pod in each episode, and its likely node. Call it once, however often it is scored."""
        episodes, weight = self._each[:, 0], self._weight
        new_burst = self._starts_burst(view) * weight
        self._burst_pods = np.where(new_burst, 1, self._burst_pods + 1)
        self._last_images = _images(view) * (self._burst_pods < MOST_BURST_PODS)
        novel = estimate.copies == 0
        self._totals[0] += weight
        self._totals[1] += new_burst
        self._totals[2] += new_burst * view.layer_bytes.sum(axis=1)
        self._totals[3] += new_burst * (np.vecdot(view.layer_is_record, novel) > 0)
        self._totals[4] += weight * np.vecdot(view.layer_bytes, novel)

        # A node's figures are sums over the layers that it holds, so only this pod's layers change them.
        gained = view.absent[episodes, :, nodes] * view.alive[episodes, nodes, None]
        copies = np.maximum(estimate.copies + gained, 1)
        before = _rows(self._by_layer, view.layer_ids)
        after = np.empty_like(before)
        after[:, :, 0] = before[:, :, 0] + new_burst[:, None]
        bursts_per_copy = after[:, :, 0] / copies
        after[:, :, 1] = bursts_per_copy * view.layer_is_record
        after[:, :, 2] = bursts_per_copy * view.layer_bytes / (1 + SPARE_COPY_RELIEF * np.square(copies - 1))
        after[:, :, 3] = np.maximum(before[:, :, 3], weight * view.load()[:, None] ** FULL_POWER)
        self._by_layer[self._each, view.layer_ids] = after
        self._by_node[:, :2] += (after - before)[:, :, 1:3].mT @ (1 - view.absent)
        added = (gained[:, None] @ after)[:, 0]
        self._by_node[episodes, :2, nodes] += added[:, 1:3]
        self._by_node[episodes, 2, nodes] += weight * np.vecdot(gained, view.layer_bytes)

        self._weight *= 2 ** (1 / DEMAND_HALF_LIFE_PODS)
        if self._weight > RESCALE_ABOVE:
            for counts in (self._totals, self._by_layer, self._by_node):
                counts /= self._weight
            self._weight = 1.0

    def grow(self, nodes: int) -> None:
        """Make room for views with this many node columns."""
        self._by_node = np.pad(self._by_node, ((0, 0), (0, 0), (0, nodes - self._by_node.shape[2])))

    def forget_node(self, episode: int, node: int) -> None:
        self._by_node[episode, :, node] = 0

    def forget(self, episode: int) -> None:
        """Start an episode's history again, as a restarted extender does."""
        self._by_layer[episode] = self._by_node[episode] = self._totals[:, episode] = 0

    def _starts_burst(self, view: View) -> Floats:
        """[episode]: 1 where the pod's images are not those of the one before."""
        differs: Floats = (_images(view) != self._last_images).astype(np.float32)
        return differs


def _of_rarest_image(by_layer: Floats, view: View) -> Floats:
    """[episode, count]: those of the pod's least wanted image, so that a sidecar does not speak for it."""
    rarest = np.where(view.layer_is_record, by_layer[:, :, 0], np.inf).argmin(axis=1)
    return _rows(by_layer, rarest[:, None])[:, 0]


def _rows(table: Floats, index: Ints) -> Floats:
    """[episode, row, count], each episode's from its own table. For one, `take` is several times faster."""
    rows: Floats = (
        table[0].take(index, axis=0) if len(table) == 1 else table[np.arange(len(table))[:, None], index]
    )
    return rows


def _images(view: View) -> NDArray[np.float64]:
    """[episode]: a number that tells one set of images from another."""
    total: NDArray[np.float64] = np.vecdot(view.layer_ids, view.layer_is_record)
    return total
