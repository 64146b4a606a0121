"""Kubernetes quantities, and the values of `ldls.io/` labels."""

import logging
import math
from functools import lru_cache

from kubernetes.utils.quantity import parse_quantity

from ldls.errors import InputError

Quantities = dict[str, str | float]

MAX_AMOUNT = 2**46  # 64 TiB: a node's sum of these stays exact in a float
MAX_QUANTITY_CHARS = 64
LABEL_RANGE = (1e-3, 1e7)

log = logging.getLogger(__name__)


def amounts(quantities: Quantities) -> dict[str, float]:
    """Millicores of CPU and units of the rest, rounded up as Kubernetes does."""
    return {resource: _amount(text, resource == "cpu") for resource, text in quantities.items()}


@lru_cache(maxsize=4096)
def _amount(text: str | float, milli: bool) -> float:
    if len(str(text)) > MAX_QUANTITY_CHARS:
        raise InputError(f"a resource quantity is over {MAX_QUANTITY_CHARS} characters long")
    try:
        value = min(parse_quantity(str(text)), MAX_AMOUNT) * (1000 if milli else 1)
        if value < 0:
            raise ValueError
    except (ValueError, ArithmeticError):
        raise InputError(f"{text!r} is not a resource quantity; write one such as 250m or 512Mi") from None
    return float(min(math.ceil(value), MAX_AMOUNT))


def number_label(key: str, text: str, scale: float = 1.0, *, zero_allowed: bool = False) -> float | None:
    """None if the label is absent or unusable: a typing error must not stop a pod from being scored."""
    if not text:
        return None
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if LABEL_RANGE[0] <= value <= LABEL_RANGE[1] or (zero_allowed and value == 0):
        return value * scale
    _warn_once(key, text[:64], "a plain positive number")
    return None


def flag_label(key: str, text: str) -> bool | None:
    flag = {"true": True, "false": False}.get(text.strip().lower())
    if text and flag is None:
        _warn_once(key, text[:64], "true or false")
    return flag


@lru_cache(maxsize=256)
def _warn_once(key: str, text: str, wanted: str) -> None:
    log.warning("Ignoring %s=%r: write %s", key, text, wanted)
