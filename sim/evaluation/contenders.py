"""The policies that can be compared, by name."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ldls.errors import InputError
from ldls.formats.files import suggest
from ldls.formats.scenario import Scenario
from ldls.scoring.model import SHIPPED
from ldls.scoring.policy import LEARNED, RULES, load_policy
from ldls.scoring.view import Ints
from sim.batches import batch_for
from sim.paper import rules
from sim.paper.models import DQL, LDLS_PAPER, POLICY_FILE, network_path
from sim.physics.episode import Outcome
from sim.scheduling import peers
from sim.scheduling.batch import Scheduler, Turn
from sim.scheduling.floor import floor
from sim.scheduling.served import served
from sim.world.paper import PAPER
from sim.world.world import World

STOCK, FLOOR = "stock", "floor"
Play = Callable[[Sequence[World]], list[Outcome]]
Progress = Callable[[int, int], None]  # of (done, total)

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

PAPER_RULES: dict[str, Scheduler] = {
    "monkey": rules.monkey,
    "dep-soft": rules.dep_soft,
    "dep-down": rules.dep_down,
    "dep-wait": rules.dep_wait,
    "dep-comp": rules.dep_comp,
}
SEARCHES = ("ga", "de", "pso")
NETWORKS = (DQL, LDLS_PAPER)
PAPER_NAMES = ("kube", "dep", *PAPER_RULES, *SEARCHES, *NETWORKS, LEARNED)
KNOWN_NAMES = tuple(dict.fromkeys((*NAMES, *PAPER_NAMES)))


def choose_names(text: str | None, scenario: Scenario, model: Path | None) -> list[str]:
    """Names separated by commas, or else those of the physics that need no training first."""
    as_paper = scenario.physics == PAPER
    if text is None:
        untrained = () if model and model.is_dir() else NETWORKS
        return [name for name in ((*PAPER_NAMES, FLOOR) if as_paper else NAMES) if name not in untrained]
    names = [name.strip() for name in text.split(",") if name.strip()]
    names = [name if name.endswith(".onnx") else name.lower() for name in names]
    for name in names or [""]:
        if name not in KNOWN_NAMES and not name.endswith(".onnx"):
            raise InputError(f"--policies: unknown policy {name!r}; {suggest(name, KNOWN_NAMES)}")
        if name in NETWORKS and not as_paper:
            raise InputError(f"--policies: {name} runs only under `physics: paper`; leave it out")
    if model and {LEARNED, *(NETWORKS if model.is_dir() else ())}.isdisjoint(names):
        raise InputError(f"--model: none of --policies uses it; add {LEARNED} to them, or leave it out")
    return list(dict.fromkeys(names))


def policy_files(names: Sequence[str], model: Path | None) -> list[Path]:
    """The files that these policies may read."""
    files = [SHIPPED, *(Path(name) for name in names if name not in KNOWN_NAMES)]
    if model:
        files += [model, model / POLICY_FILE, *(network_path(model, name) for name in NETWORKS)]
    return files


def variants(name: str, model: Path | None, on_pod: Progress = lambda done, total: None) -> dict[str, Play]:
    """`model` is a policy file for `ldls`, or a folder with that and the networks."""
    play = partial(_play, on_pod)
    if name == FLOOR:
        return {"": lambda worlds: [floor(world) for world in worlds]}
    if name in NETWORKS:
        from sim.paper import learning  # loads torch

        assert model
        return {"": partial(learning.play, name, model)}
    if name in SEARCHES:
        return {"": partial(play, rules.exhaustive, True)}
    if fixed := _fixed_rule(name):
        return {variant: partial(play, scheduler, False) for variant, scheduler in fixed.items()}
    policy_file = model / POLICY_FILE if model and model.is_dir() else model
    policy = load_policy(LEARNED, policy_file if name == LEARNED else Path(name))
    return {"": partial(play, served(policy), True)}


def _fixed_rule(name: str) -> dict[str, Scheduler] | None:
    single = {STOCK: peers.stock, **PAPER_RULES, **{rule: served(RULES[rule]) for rule in RULES}}
    return {"": single[name]} if name in single else PEERS.get(name)


def _play(on_pod: Progress, scheduler: Scheduler, free_cloud: bool, worlds: Sequence[World]) -> list[Outcome]:
    def counted(turn: Turn) -> Ints:
        on_pod(turn.batch.placed, turn.batch.pods)
        return scheduler(turn)

    return batch_for(worlds, free_cloud=free_cloud).run(counted)
