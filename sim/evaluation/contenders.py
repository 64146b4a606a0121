"""The policies that can be compared, by name."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ldls.errors import InputError
from ldls.formats.files import suggest
from ldls.scoring.policy import LEARNED, RULES, load_policy
from sim.physics.episode import Outcome
from sim.scheduling import peers
from sim.scheduling.batch import Batch, Scheduler
from sim.scheduling.floor import floor
from sim.scheduling.served import served
from sim.world.world import World

STOCK, FLOOR = "stock", "floor"
Play = Callable[[Sequence[World]], list[Outcome]]

# A peer with a knob is run at each of its settings, and the best one counts.
PEERS: dict[str, dict[str, Scheduler]] = {
    "kube": {"": peers.kube},
    "dep": {"": peers.dep},
    "skippy": {"": peers.skippy},
    "lrscheduler": {"": peers.lrscheduler},
    "layer-plugin": {
        f"weight {weight}": partial(peers.layer_plugin, weight=weight)
        for weight in peers.LAYER_PLUGIN_WEIGHTS
    },
}
NAMES = (STOCK, *PEERS, *RULES, LEARNED, FLOOR)


def parse_names(text: str) -> list[str]:
    """Names separated by commas. One that ends in .onnx is a policy file."""
    names = list(dict.fromkeys(filter(None, (name.strip() for name in text.split(",")))))
    names = [name if name.endswith(".onnx") else name.lower() for name in names]
    for name in names or [""]:
        if name not in NAMES and not name.endswith(".onnx"):
            raise InputError(f"--policies: unknown policy {name!r}; {suggest(name, NAMES)}")
    return list(dict.fromkeys(names))


def variants(name: str, model: Path | None) -> dict[str, Play]:
    if name == FLOOR:
        return {"": lambda worlds: [floor(world) for world in worlds]}
    if name == STOCK:
        schedulers: dict[str, Scheduler] = {"": peers.stock}
    elif name in PEERS:
        schedulers = PEERS[name]
    elif name in RULES:
        schedulers = {"": served(RULES[name])}
    else:
        schedulers = {"": served(load_policy(LEARNED, model if name == LEARNED else Path(name)))}
    return {variant: partial(_play, scheduler) for variant, scheduler in schedulers.items()}


def _play(scheduler: Scheduler, worlds: Sequence[World]) -> list[Outcome]:
    return Batch(worlds).run(scheduler)
