"""Policies: each gives every node a cost in seconds, and the cheapest should get the pod."""

from collections.abc import Callable
from pathlib import Path

from ldls.errors import InputError
from ldls.formats.files import suggest
from ldls.scoring.estimate import Estimate
from ldls.scoring.history import History
from ldls.scoring.model import SHIPPED, Model
from ldls.scoring.view import Floats, View

Policy = Callable[[View, Estimate, History], Floats]
LEARNED = "ldls"


def earliest_start(view: View, estimate: Estimate, history: History) -> Floats:
    return estimate.start_s


def earliest_finish(view: View, estimate: Estimate, history: History) -> Floats:
    return estimate.finish_s


RULES: dict[str, Policy] = {"earliest-start": earliest_start, "earliest-finish": earliest_finish}


def load_policy(name: str, model: Path | None = None) -> Policy:
    """A rule by name, or for `ldls` the given policy file, by default the shipped one."""
    if name == LEARNED:
        return Model(model or SHIPPED)
    if name not in RULES:
        raise InputError(f"unknown policy {name!r}; {suggest(name, [LEARNED, *RULES])}")
    if model:
        raise InputError(f"{model}: {name} is a rule and reads no model; choose the policy {LEARNED}")
    return RULES[name]
