"""An explanation, for a terminal."""

import time

from rich.console import Console
from rich.table import Table

from extender.diagnosis.explaining import Answer
from extender.explain import Explanation
from extender.reporting.gist import size_text
from ldls.cluster.images import GUESSED
from ldls.terminal.text import printable

_HEADINGS = ("score", "layers", "missing", "queue", "download", "unpack", "start", "compute", "policy")
_UNWRAPPED = 1000  # a figure that is cut short to fit a narrow terminal would mislead
_INVENTORY_NOTES = {"fresh": "", "missing": "no inventory"}


def show(answer: Answer) -> None:
    console = Console(highlight=False, markup=False, emoji=False, width=_UNWRAPPED)
    console.print(_title(answer), style="bold")
    if answer.gist:
        console.print(printable(answer.gist))  # anyone in the pod's namespace may have written its Event
    if answer.started_after_s is not None:
        console.print(f"It started {answer.started_after_s:.1f} s after it was bound.")
    if why := answer.explanation:
        console.print("", _table(why, answer.node), "", *_notes(why, answer.basis), sep="\n")


def _title(answer: Answer) -> str:
    if answer.basis == "now":
        return f"{answer.subject}, if it were placed now"
    at = answer.scored_at_s and time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(answer.scored_at_s))
    return f"{answer.subject} is on {answer.node}{f', as scored at {at}' if at else ''}"


def _table(why: Explanation, bound_to: str) -> Table:
    table = Table("node", box=None, header_style="dim", pad_edge=False)
    for heading in _HEADINGS:
        table.add_column(heading, justify="right")
    table.add_column("")
    for node in why.nodes:
        times_s = (node.queue_s, node.download_s, node.unpack_s, node.start_s, node.compute_s)
        notes = [
            "its node" if node.node == bound_to else "",
            node.masked and f"masked: {node.masked}",
            _INVENTORY_NOTES.get(node.inventory, f"{node.inventory} inventory"),
        ]
        table.add_row(
            node.node,
            str(node.score),
            f"{node.layers - node.layers_missing} of {node.layers}",
            size_text(node.download_bytes),
            *(f"{time_s:.1f} s" for time_s in times_s),
            f"{node.correction_s:+.1f} s",
            ", ".join(filter(None, notes)),
        )
    return table


def _notes(why: Explanation, basis: str) -> list[str]:
    notes = [
        f"{len(why.nodes)} of {why.offered} nodes shown, {why.masked} masked in all. "
        "The lowest start + compute + policy scores best."
    ]
    if basis == "now":
        notes.append(
            "kube-scheduler may offer fewer nodes: free resources, ports and volumes are not checked."
        )
        if why.abstained:
            notes.append("All nodes score the same, so kube-scheduler's own plugins would choose.")
    if GUESSED.intersection(why.sources):
        notes.append(
            "The image's layers are a guess: no node holds it and its registry has not described it."
        )
    if why.fell_back:
        notes.append("The policy failed, and earliest-finish stood in; the extender's log says why.")
    return notes
