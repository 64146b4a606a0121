"""The stock scheduler and the published rivals, from their formulas.

Each is at its strongest: it scores every node, and reads the nodes' true contents with no inventory lag
and no cap on the number of images. It sees a packed row once all the row's layers have arrived.
"""

import numpy as np

from ldls.scoring.scores import lowest
from ldls.scoring.view import Floats, Ints, View
from sim.scheduling.batch import Turn

MIB = 2**20
LOCALITY_LOW_BYTES, LOCALITY_HIGH_BYTES = 23 * MIB, 1000 * MIB  # ImageLocality's scale, per container
LAYER_PLUGIN_WEIGHTS = (1, 2, 5, 10, 100)


def least_allocated(view: View) -> Floats:
    """NodeResourcesFit. A pod takes equal shares of CPU and memory, so BalancedAllocation is constant."""
    score: Floats = np.floor(100 * (view.free_slots - 1) / view.slots)
    return score


def stock(turn: Turn) -> Ints:
    return turn.batch.pick_highest(_default_plugins(turn), turn.view.feasible)


def layer_plugin(turn: Turn, weight: int) -> Ints:
    total = _default_plugins(turn) + weight * _percent(turn.view, _held_bytes(turn), 100)
    return turn.batch.pick_highest(total, turn.view.feasible)


def lrscheduler(turn: Turn) -> Ints:
    view = turn.view
    load = 1 - (view.free_slots - 1) / view.slots
    held_bytes = _held_bytes(turn)
    eager = (np.floor(held_bytes / MIB) > 10) & (load < 0.6 - 1e-6)
    score = np.floor(_percent(view, held_bytes, 50) * np.where(eager, 2, 0.5))
    return turn.batch.pick_highest(_default_plugins(turn) + 2 * score, view.feasible)


def skippy(turn: Turn) -> Ints:
    view = turn.view
    pull_s = np.floor(_weigh(_image_bytes(turn), 1 - turn.held) / turn.batch.true_link_bytes_per_s)
    longest_s, shortest_s = -lowest(-pull_s, view.feasible), lowest(pull_s, view.feasible)
    image_score = np.floor(10 * (longest_s - pull_s + shortest_s) / np.maximum(longest_s, 1))
    balance_score = 10 * (view.free_slots > 1)  # zero when the pod would take all that is left
    return turn.batch.pick_highest(image_score + balance_score, view.feasible)


def dep(turn: Turn) -> Ints:
    """Among the nodes with disk for the rest of the image. If none has, a kubelet will have to make room."""
    view, held_bytes = turn.view, _held_bytes(turn)
    missing_bytes = view.layer_bytes.sum(axis=1, keepdims=True) - held_bytes
    roomy = view.feasible & (missing_bytes <= _free_disk_bytes(turn))
    return turn.batch.pick_highest(
        held_bytes, np.where(roomy.any(axis=1, keepdims=True), roomy, view.feasible)
    )


def kube(turn: Turn) -> Ints:
    return turn.batch.pick_highest(_weigh(_image_bytes(turn), turn.held), turn.view.feasible)


def _default_plugins(turn: Turn) -> Floats:
    view = turn.view
    spread = turn.held.sum(axis=2) / view.alive.sum(axis=1, keepdims=True)
    high_bytes = LOCALITY_HIGH_BYTES * view.layer_is_record.sum(axis=1, keepdims=True)
    local_bytes = np.clip(_weigh(_image_bytes(turn) * spread, turn.held), LOCALITY_LOW_BYTES, high_bytes)
    locality: Floats = np.floor(100 * (local_bytes - LOCALITY_LOW_BYTES) / (high_bytes - LOCALITY_LOW_BYTES))
    return resource_plugins(turn) + locality


def resource_plugins(turn: Turn) -> Floats:
    """From the pods' own requests, where a trace gives them and every node its resources."""
    score = least_allocated(turn.view)
    for index, episode in enumerate(turn.batch.episodes if turn.batch.has_needs else ()):
        if episode.room and not np.isnan(exact := episode.room.score(turn.batch.placed)).any():
            score[index, : len(exact)] = exact
    return score


def _image_bytes(turn: Turn) -> Floats:
    """[episode, layer]: the size of the image that each row is the record of, or 0."""
    return turn.batch.image_bytes[turn.batch.episode_index, turn.view.layer_ids]


def _held_bytes(turn: Turn) -> Floats:
    return _weigh(turn.view.layer_bytes, turn.held)


def _free_disk_bytes(turn: Turn) -> Floats:
    """Unbounded under `paper` physics, which has no stores and offers only nodes with room."""
    free_bytes = np.full_like(turn.view.disk_bytes, np.inf)
    for index, episode in enumerate(turn.batch.episodes):
        used_bytes = [store.used_bytes for store in episode.stores]
        free_bytes[index, : len(used_bytes)] = np.maximum(episode.world.fleet.disk_bytes - used_bytes, 0)
    return free_bytes


def _percent(view: View, held_bytes: Floats, scale: int) -> Floats:
    total_bytes = np.maximum(view.layer_bytes.sum(axis=1, keepdims=True), 1)
    percent: Floats = np.floor(scale * held_bytes / total_bytes + 1e-3)  # rounding must not cost 100%
    return percent


def _weigh(by_layer: Floats, by_layer_and_node: Floats) -> Floats:
    weighed: Floats = (by_layer[:, :, None] * by_layer_and_node).sum(axis=1)
    return weighed
