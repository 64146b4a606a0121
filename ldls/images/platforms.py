"""Platforms, normalised and matched as containerd does it (containerd/platforms)."""

from functools import lru_cache
from typing import NamedTuple

from ldls.errors import InputError

_ALIASES = {
    "i386": ("386", ""),
    "x86_64": ("amd64", ""),
    "x86-64": ("amd64", ""),
    "aarch64": ("arm64", ""),
    "armhf": ("arm", "v7"),
    "armel": ("arm", "v6"),
    # What `uname -m` prints on 32-bit ARM.
    "armv6l": ("arm", "v6"),
    "armv7l": ("arm", "v7"),
    "armv8l": ("arm", "v8"),
}
_BASELINES = {("amd64", "v1"), ("arm64", "v8"), ("arm64", "v8.0")}
_ARM_VARIANTS = ("v8", "v7", "v6", "v5")
_AMD64_VARIANTS = ("v4", "v3", "v2", "")


class Platform(NamedTuple):
    os: str
    architecture: str
    variant: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, self))


def platform_of(os: str, architecture: str, variant: str = "") -> Platform:
    """One spelling for each platform: arm64/v8 is arm64, and a bare arm is arm/v7."""
    architecture, variant = architecture.lower(), variant.lower()
    architecture, implied_variant = _ALIASES.get(architecture, (architecture, ""))
    variant = implied_variant or (f"v{variant}" if variant.isdigit() else variant)
    if (architecture, variant) in _BASELINES:
        variant = ""
    elif architecture == "arm" and not variant:
        variant = "v7"
    return Platform(os.lower() or "linux", architecture, variant)


def parse_platform(text: str) -> Platform:
    parts = text.split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise InputError(f"platform {text!r}: write OS/ARCHITECTURE[/VARIANT], such as linux/arm64")
    return platform_of(*parts)


@lru_cache(maxsize=64)
def runnable_on(node: Platform) -> tuple[Platform, ...]:
    """The image platforms that a node accepts, in its order of preference."""

    def downwards(architecture: str, variants: tuple[str, ...], first: str) -> list[Platform]:
        accepted = variants[variants.index(first) :] if first in variants else (first,)
        return [Platform(node.os, architecture, variant) for variant in accepted]

    match node.architecture:
        case "amd64":
            return (*downwards("amd64", _AMD64_VARIANTS, node.variant), Platform(node.os, "386"))
        case "arm":
            return tuple(downwards("arm", _ARM_VARIANTS, node.variant))
        case "arm64":
            return (node, Platform(node.os, "arm64"), *downwards("arm", _ARM_VARIANTS, "v8"))
    return (node,)
