"""Everything that decides a training run. It is saved in the policy file."""

import msgspec


class Objective(msgspec.Struct, frozen=True):
    """What a pod costs, in seconds."""

    startup: float = 1.0  # for each second until it starts
    compute: float = 0.15  # for each second that it runs
    gigabyte: float = 0.0  # for each GB that it downloads from the registry
    imbalance: float = 0.0  # for a node that is full while the others are empty


class Settings(msgspec.Struct, frozen=True):
    seed: int = 0
    objective: Objective = Objective()

    from_shipped: bool = False  # start from the shipped policy's weights
    hidden: int = 16  # units of the deep part
    factors: int = 6  # of the factorization machine; 0 leaves it out
    look_ahead: bool = True  # use the features about later pods

    iterations: int = 70
    batches: int = 4  # an iteration; each has its own fleet size and length, and is one worker's job
    batch_pods: int = 400_000  # placements in a batch, at most, unless four episodes are longer
    restart_share: float = 0.1  # of worlds in which the extender loses its history once

    sigma: float = 0.4  # of the noise on the logarithm of each price, and on its slope
    clip_coef: float = 0.2
    epochs: int = 4
    learning_rate: float = 0.02  # of the constant prices and their slopes
    context_rate_share: float = 0.06  # of that, for the weights that read the cluster, which have many inputs
    averaged_share: float = 0.4  # the policy is the mean of the networks over this last part of the run
