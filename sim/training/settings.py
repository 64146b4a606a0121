"""Everything that decides a training run. It is saved in the policy file."""

import msgspec

from ldls.scoring.features import LOOK_AHEAD


class Objective(msgspec.Struct, frozen=True):
    """What a pod costs, in seconds."""

    startup: float = 1.0  # for each second until it starts
    compute: float = 0.6  # for each second that it runs
    gigabyte: float = 0.0  # for each GB that it downloads from the registry
    imbalance: float = 0.0  # for a node that is full while the others are empty


class Settings(msgspec.Struct, frozen=True):
    seed: int = 0
    objective: Objective = Objective()

    hidden: int = 24  # units in each of the deep part's two layers
    factors: int = 4  # of the factorization machine; 0 leaves it out
    look_ahead: bool = True  # show the features about later pods

    batches: int = 4  # an iteration; each has its own fleet size and length, and is one worker's job
    batch_pods: int = 150_000  # placements in a batch, about
    restart_share: float = 0.15  # of worlds in which the extender loses its history once

    search_iterations: int = 14
    search_sigma: float = 0.12  # of the changes tried in each price
    search_rate: float = 0.1
    polish_iterations: int = 40  # of the search again, after PPO
    polish_rate: float = 0.06

    ppo_iterations: int = 10
    replicas: int = 4  # episodes on the same world, which are each other's baseline
    candidates: int = 6  # the policy explores among this many of the cheapest nodes
    temperature: float = 0.005  # in average pulls: a node that costs this much more is e times less likely
    price_doubt: float = 0.025  # added to that for each unit by which its amounts differ from the best's
    gamma: float = 0.999  # discount a pod
    clip_coef: float = 0.2
    learning_rate: float = 0.003
    minibatches: int = 24  # of one pass over a batch
    momentum: float = 0.7  # of the workers' mean change, from one iteration to the next

    @property
    def hidden_features(self) -> tuple[str, ...]:
        return () if self.look_ahead else LOOK_AHEAD
