"""A placement in two sentences. Whoever reads a pod's Events may have no right to list nodes, so only its own
node is named."""

from extender.reporting.journal import Placement
from ldls.cluster.images import GUESSED


def gist(placement: Placement) -> str:
    why, chosen = placement.explanation, placement.chosen
    if chosen is None:
        return f"{placement.node} was not among the nodes that LDLS scored."
    best = why.nodes[0]
    facts = (
        f"{chosen.node} had {chosen.layers - chosen.layers_missing} of {chosen.layers} layers, with "
        f"{size_text(chosen.download_bytes)} to download; start expected in {chosen.start_s:.1f} s"
    )
    if why.abstained:
        verdict = f"All {why.offered} nodes scored the same, so kube-scheduler's own plugins chose."
    elif chosen.score == best.score:
        verdict = f"It had the top score; the {why.offered} nodes offered averaged {why.mean_start_s:.1f} s."
    else:
        verdict = (
            f"It scored {chosen.score}{f' ({chosen.masked})' if chosen.masked else ''}, but preferences, "
            f"spreading or load outweighed a node that scored {best.score} ({best.start_s:.1f} s)."
        )
    guessed = GUESSED.intersection(why.sources)
    return f"{facts}. {verdict}{' The layers were a guess.' if guessed else ''}"


def size_text(size_bytes: int) -> str:
    if size_bytes >= 1e9:
        return f"{size_bytes / 1e9:.2f} GB"
    return f"{size_bytes / 1e6:.{1 if 0 < size_bytes < 1e7 else 0}f} MB"
