"""A comparison for people: a text table, and one HTML page that needs no other file."""

import math
from dataclasses import dataclass
from itertools import cycle

import jinja2
import numpy as np

from ldls.scoring.policy import LEARNED
from sim.evaluation.compare import CDF_SHARES, Result
from sim.evaluation.contenders import FLOOR, STOCK
from sim.evaluation.summary import Summary, notes, table, verdicts
from sim.world.ranges import Doubles

WIDTH, HEIGHT = 440, 240  # of a chart's plotting area
SHORTEST_S = 0.5  # where the logarithmic axis begins
OWN_COLOURS = {LEARNED: "#d62728", STOCK: "#222222", FLOOR: "#999999"}
COLOURS = ("#1f77b4", "#2ca02c", "#9467bd", "#8c564b", "#ff7f0e", "#17becf", "#bcbd22", "#e377c2")


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]  # position in pixels, and text
    y_ticks: list[tuple[float, str]]
    lines: dict[str, str]  # SVG points, by policy


def render_table(title: str, summary: Summary) -> str:
    header, rows = table(summary)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in (header, *rows)
    ]
    lines += ["", *verdicts(summary)]
    for heading, items in notes(summary).items():
        lines += ["", f"{heading}:", *(f"  - {item}" for item in items)]
    return "\n".join([f"{title}: {_method(summary)}", "", *lines]).rstrip()


def render_page(title: str, summary: Summary, results: dict[str, Result]) -> str:
    placed = {name: result for name, result in results.items() if name != FLOOR}
    charts = [_cdf(results)]
    if placed:
        charts += [_by_node("Mean share of each node's slots in use", placed, "load_by_node")]
        charts += [_by_node("GB pulled by each node", placed, "gb_by_node")]
    colours = cycle(COLOURS)
    environment = jinja2.Environment(loader=jinja2.PackageLoader("sim.evaluation", "."), autoescape=True)
    return environment.get_template("report.html").render(
        title=title,
        method=_method(summary),
        table=table(summary),
        verdicts=verdicts(summary),
        notes=notes(summary),
        gigabytes={name: policy["downloaded_gb"] for name, policy in summary["policies"].items()},
        charts=charts,
        colours={name: OWN_COLOURS.get(name) or next(colours) for name in results},
        width=WIDTH,
        height=HEIGHT,
    )


def _method(summary: Summary) -> str:
    if summary["seeds"] == 1:
        return "one seed, so no intervals"
    return f"means of {summary['seeds']} seeds with 95% intervals; the last column is paired by seed"


def _cdf(results: dict[str, Result]) -> Chart:
    pooled_s = {
        name: np.quantile([run.startup_quantiles_s for run in result.runs], CDF_SHARES[:-1])
        for name, result in results.items()
    }
    decades = math.log10(max(10, *(times_s[-1] for times_s in pooled_s.values())) / SHORTEST_S)

    def position(time_s: Doubles) -> Doubles:
        return np.log10(np.maximum(time_s / SHORTEST_S, 1)) / decades

    ticks_s = np.array(
        [step * 10.0**power for power in range(10) for step in ((1, 3) if decades < 4 else (1,))]
    )
    return Chart(
        "Share of pods started",
        "seconds after arrival",
        [(x * WIDTH, f"{time_s:g}") for time_s, x in zip(ticks_s, position(ticks_s), strict=True) if x <= 1],
        [(HEIGHT * (1 - share / 4), f"{share / 4:.0%}") for share in range(5)],
        {name: _points(position(times_s), CDF_SHARES[:-1]) for name, times_s in pooled_s.items()},
    )


def _by_node(title: str, results: dict[str, Result], field: str) -> Chart:
    ranked = {
        name: np.sort([getattr(run, field) for run in result.runs]).mean(axis=0)[::-1]
        for name, result in results.items()
    }
    nodes = len(next(iter(ranked.values())))
    step = float(f"{max(1e-3, *(values[0] for values in ranked.values())) / 4 * 1.05:.2g}")
    ranks = np.unique(np.linspace(0, nodes - 1, min(nodes, 500)).round().astype(int))
    return Chart(
        title,
        "nodes, highest first",
        [(rank / max(nodes - 1, 1) * WIDTH, str(rank + 1)) for rank in {0, nodes // 2, nodes - 1}],
        [(HEIGHT * (1 - tick / 4), f"{tick * step:g}") for tick in range(5)],
        {
            name: _points(ranks / max(nodes - 1, 1), values[ranks] / step / 4)
            for name, values in ranked.items()
        },
    )


def _points(xs: Doubles, ys: Doubles) -> str:
    return " ".join(f"{x * WIDTH:.1f},{(1 - y) * HEIGHT:.1f}" for x, y in zip(xs, ys, strict=True))
