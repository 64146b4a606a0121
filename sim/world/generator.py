"""Generated catalogs, in families as real ones are: base, runtime, application, versions."""

from itertools import count

import numpy as np

from ldls.formats.catalog import Catalog, CatalogImage, CatalogLayer
from ldls.formats.scenario import Generator

DEFAULT_IMAGES = 300
# Typical sizes before the catalog is scaled to its mean: a slim distribution, a language or CUDA
# runtime, an application's dependencies, and its own code.
BASE_SIZE, RUNTIME_SIZE, DEPENDENCIES_SIZE, CODE_SIZE = 25.0, 70.0, 45.0, 10.0

Stack = tuple[tuple[str, float], ...]


def generate_catalog(settings: Generator, images: int, rng: np.random.Generator) -> Catalog:
    """More `sharing` means fewer bases and runtimes, and more versions that keep their dependencies."""
    serial = count()

    def on_top(parent: Stack, typical_size: float, most_layers: int) -> Stack:
        size = typical_size * rng.lognormal(0, settings.size_spread)
        shares = rng.dirichlet(np.full(rng.integers(1, most_layers + 1), 0.4))
        return (*parent, *((f"sha256:{next(serial):064x}", size * share) for share in shares.tolist()))

    def popular(stacks: list[Stack]) -> Stack:
        return stacks[int((len(stacks) + 1) ** rng.random()) - 1]  # about 1/rank

    variety = (1.05 - settings.sharing) * images
    bases = [on_top((), BASE_SIZE, 1) for _ in range(2 + int(0.3 * variety))]
    runtimes: list[Stack] = []
    for _ in range(1 + int(0.5 * variety)):
        parents = runtimes if runtimes and rng.random() < 0.25 else bases
        runtimes.append(on_top(popular(parents), RUNTIME_SIZE, 4))

    stacks: dict[str, Stack] = {}
    while len(stacks) < images:
        name = f"registry.example/app-{len(stacks)}"
        parents = runtimes if rng.random() < 0.25 + 0.5 * settings.sharing else bases
        bulk = rng.lognormal(0, settings.size_spread * 0.7)
        parent = popular(parents)
        dependencies = on_top(parent, DEPENDENCIES_SIZE * bulk, 4)
        for version in range(1, min(rng.geometric(0.3), images - len(stacks)) + 1):
            stacks[f"{name}:v{version}"] = on_top(dependencies, CODE_SIZE * bulk, 3)
            if rng.random() > settings.sharing * 0.7:
                parent = parent if rng.random() < settings.sharing else popular(parents)
                dependencies = on_top(parent, DEPENDENCIES_SIZE * bulk, 4)

    scale = settings.mean_image_mb * 1e6 * images / sum(size for s in stacks.values() for _, size in s)
    return Catalog(
        tuple(
            CatalogImage(name, tuple(CatalogLayer(digest, round(size * scale)) for digest, size in stack))
            for name, stack in stacks.items()
        )
    )
