"""A column's values in one window, against the window before and the baseline."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from reconciler.metrics.segments import Array
from reconciler.report.charts import figures
from reconciler.report.charts.figures import Figure, label, values
from reconciler.report.measurements import Row

MOST_ITEMS = 12
FEWEST_BINS, MOST_BINS = 8, 36

_SIDES = {
    "current": ("this window", figures.BLUE, "solid", ""),
    "previous": ("previous window", "#9aa3b2", "dash", ""),
    "baseline": ("baseline", figures.VIOLET, "dot", "/"),
}
_TAIL = 0.005
#: Tables use the largest double as a marker, and a range that reaches it has no width.
_HUGE = 1e300
#: Beyond this ratio of the highest value to the median, a linear axis shows a single spike.
_SKEWED = 20
_SHARE = {"tickformat": ".1~%", "rangemode": "tozero"}


class Distribution(NamedTuple):
    figure: Figure
    caption: str


def distribution(sides: Mapping[str, Row]) -> Distribution | None:
    quantiles = {
        side: np.array(row["quantiles"], float) for side, row in sides.items() if row["quantiles"]
    }
    if quantiles:
        if len(np.unique(np.concatenate(list(quantiles.values())))) > MOST_ITEMS:
            fewest = min(sides[side]["count"] for side in quantiles)
            bins = int(np.clip(np.sqrt(fewest), FEWEST_BINS, MOST_BINS))
            drawable = {side: each.clip(-_HUGE, _HUGE) for side, each in quantiles.items()}
            return _histogram(drawable, bins)
        shares = {side: _shares_of_few(points) for side, points in quantiles.items()}
        return _bars(shares, "The share of each value, to the nearest 0.1%")
    shares = {
        side: {each["item"]: each["count"] / row["count"] for each in row["frequent_items"]}
        for side, row in sides.items()
        if row["frequent_items"] and row["count"]
    }
    return _bars(shares, "The share of the most frequent values") if shares else None


def _histogram(quantiles: Mapping[str, Array], bins: int) -> Distribution:
    """Each quantile stands for an equal share of the rows."""
    ends = np.array([np.quantile(points, [_TAIL, 1 - _TAIL]) for points in quantiles.values()])
    everything = np.concatenate(list(quantiles.values()))
    low, high = ends.min(), ends.max()
    if low == high:
        low, high = everything.min(), everything.max()
    is_log = bool(low > 0 and high > _SKEWED * np.median(everything))
    if is_log:
        edges = np.geomspace(low, high, bins + 1)
    elif (everything == everything.round()).all():
        # Bins that hold unequal numbers of integers would draw teeth that the data does not have.
        step = np.ceil((high - low + 1) / bins)
        edges = (
            np.floor(low) - 0.5 + step * np.arange(np.ceil((high - np.floor(low) + 1) / step) + 1)
        )
    else:
        edges = np.linspace(low, high, bins + 1)
    traces = []
    for side, points in quantiles.items():
        name, colour, dash, _ = _SIDES[side]
        shares = np.histogram(points, edges)[0] / len(points)
        traces.append(
            {
                "name": name,
                "x": values(edges),
                "y": values(np.append(shares, shares[-1])),
                "mode": "lines",
                "line": {"shape": "hv", "color": colour, "dash": dash, "width": 1.6},
                "fill": "tozeroy" if side == "current" else "none",
                "fillcolor": "#2f5fd026",
                "hovertemplate": "%{y:.1%}",
            }
        )
    x = {"type": "log", "dtick": 1} if is_log else {"type": "linear"}
    x |= {"exponentformat": "B", "separatethousands": True}
    return Distribution(
        figures.figure(traces, x, _SHARE, hovermode="x unified", showlegend=True),
        f"The share in each range, for the middle 99% of values{', on a log axis' * is_log}",
    )


def _shares_of_few(points: Array) -> dict[str, float]:
    distinct, counts = np.unique(points, return_counts=True)
    names = (f"{value:,}".removesuffix(".0") for value in distinct.tolist())
    return dict(zip(names, values(counts / len(points)), strict=True))


def _bars(shares: Mapping[str, Mapping[str, float]], caption: str) -> Distribution:
    overall = sum(map(Counter, shares.values()), Counter[str]())
    items = [item for item, _ in overall.most_common(MOST_ITEMS)]
    # By position, since Plotly would take "1" for a number and merge labels that are cut alike.
    places = list(range(len(items)))
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": _SIDES[side][0],
            "y": places,
            "x": [found.get(item) for item in items],
            "marker": {"color": _SIDES[side][1], "pattern": {"shape": _SIDES[side][3], "size": 5}},
            "hovertemplate": "%{x:.1%}",
        }
        for side, found in shares.items()
    ]
    y = {"tickvals": places, "ticktext": list(map(label, items)), "autorange": "reversed"}
    figure = figures.figure(
        traces,
        _SHARE | {"showgrid": True},
        y | {"showgrid": False},
        height=max(180, 70 + len(items) * (10 + 9 * len(traces))),
        hovermode="y unified",
        showlegend=True,
    )
    return Distribution(figure, caption)
