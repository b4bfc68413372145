"""Charts over time: volume, metrics, drift, and a rule's history."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo

import numpy as np

from reconciler.metrics.segments import Array
from reconciler.metrics.windows import micros
from reconciler.model.conditions import Unit
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_metrics import unit_of
from reconciler.report.charts import figures
from reconciler.report.charts.figures import Figure, Trace, label, times, values
from reconciler.report.charts.limits import judgement, levels
from reconciler.report.measurements import DriftGrid, Series, Window
from reconciler.report.views import Verdicts

MOST_MARKS = 120
MOST_CELLS = 180
MOST_COLUMNS = 30

_SHADES = [[0, "#f1f4fa"], [0.2, "#c9d7f4"], [0.5, "#5f86df"], [1, "#14286b"]]
_TIME_UNITS = {"days": 86_400, "h": 3_600, "min": 60, "s": 1}


class Timeline:
    """Draws the charts of one page on one axis of time, so that they can be read together."""

    def __init__(
        self, volume: Series, selected: Window, judged: Iterable[Verdicts], zone: tzinfo
    ) -> None:
        self._zone, self._volume, self._now = zone, volume, micros(datetime.now(UTC))
        # Once a table has stopped, its rules go on judging windows that have no rows.
        instants = np.concatenate([volume.starts, *(each.at for each in judged)])
        self._axis = figures.time_axis(instants, zone)
        (at,) = times(np.array([selected.start]), zone)
        line = {"color": "#1a2233", "width": 1, "dash": "dot"}
        upright = {"x0": at, "x1": at, "y0": 0, "y1": 1, "yref": "paper"}
        self._cursor = {"type": "line", "line": line, "opacity": 0.5, **upright}

    def volume(self, judged: Sequence[Verdicts]) -> Figure:
        starts, counts = _filled(self._volume, 0)
        trace = _line("rows", times(starts, self._zone), counts, 0)
        if len(starts) > MOST_MARKS:
            trace |= {"fill": "tozeroy", "fillcolor": "#2f5fd022"}
        elif (self._volume.ends > self._volume.starts).all():
            # The window that is still filling up would look like a drop.
            is_open = np.isin(starts, self._volume.starts[self._volume.ends > self._now])
            pattern = {"shape": np.where(is_open, "/", "").tolist(), "size": 5}
            trace |= {"type": "bar", "marker": {"color": figures.PALE_BLUE, "pattern": pattern}}
        return self._figure([trace], starts, judged, {"rangemode": "tozero"})

    def lines(self, named: Mapping[str, Series], judged: Sequence[Verdicts]) -> Figure | None:
        if all(np.isnan(series.values).all() for series in named.values()):
            return None
        filled = {name: _filled(series, np.nan) for name, series in named.items()}
        traces = [
            _line(name, times(starts, self._zone), numbers, place)
            for place, (name, (starts, numbers)) in enumerate(filled.items())
        ]
        y = {"ticksuffix": "%"} if unit_of(next(iter(named))) is Unit.PERCENT else {}
        return self._figure(traces, next(iter(filled.values()))[0], judged, y)

    def dates(self, name: str, seconds: Series) -> Figure:
        """A metric whose values are times themselves, such as a timestamp's maximum."""
        starts, numbers = _filled(seconds, np.nan)
        trace = _line(name, times(starts, self._zone), numbers, 0)
        trace |= {"y": figures.dates(numbers), "hovertemplate": "%{y}"}
        return self._figure([trace], starts, (), {"type": "date"})

    def heat_map(self, grid: DriftGrid) -> Figure | None:
        """The columns that moved most come first. A cell of many windows shows their worst."""
        if not grid.columns:
            return None
        order = np.argsort(-np.nanmax(grid.distances, axis=1), kind="stable")[:MOST_COLUMNS]
        starts, _ = _filled(self._volume, 0)
        cells = np.full((len(order), len(starts)), np.nan)
        cells[:, starts.searchsorted(grid.starts)] = grid.distances[order]
        firsts, worst = _worst_of_each_stretch(cells)
        cells = np.take_along_axis(cells, worst, axis=1)
        names = [grid.columns[row] for row in order]
        labels = list(map(label, names))
        gap = int(len(firsts) <= MOST_MARKS)
        trace = {
            "type": "heatmap",
            "x": times(starts[firsts], self._zone),
            "z": values(cells.round(3)),
            "text": [[name] * len(firsts) for name in labels],
            "zmin": 0,
            "zmax": max(0.5, float(np.nanmax(cells))),
            "colorscale": _SHADES,
            "colorbar": {"thickness": 10, "outlinewidth": 0, "nticks": 4, "ypad": 0},
            "xgap": gap,
            "ygap": 2,
            "hoverongaps": False,
            "hovertemplate": "%{text}<br>%{x}<br>distance %{z}<extra></extra>",
        }
        y = {"tickvals": list(range(len(names))), "ticktext": labels, "autorange": "reversed"}
        return figures.figure(
            [trace],
            self._axis,
            y | {"showgrid": False, "ticks": ""},
            height=80 + 26 * len(names),
            shapes=[self._cursor],
            meta=figures.click_targets(starts[worst]) | {"columns": names},
        )

    def _figure(
        self, traces: list[Trace], starts: Array, judged: Sequence[Verdicts], y: dict[str, str]
    ) -> Figure:
        for verdicts in judged:
            traces += judgement(verdicts, self._axis["range"], self._zone, 1)
        return figures.figure(
            traces,
            self._axis,
            y,
            height=260 if len(traces) < 6 else 320,
            shapes=[self._cursor],
            hovermode="x unified",
            showlegend=len(traces) > 1,
            meta=figures.click_targets(starts),
        )


def rule_history(verdicts: Verdicts, zone: tzinfo) -> Figure | None:
    """A line for each group, or for those that were red most often if there are many."""
    if np.isnan(verdicts.values).all():
        return None
    rule, y, scale = verdicts.rule, dict[str, object](rangemode="tozero"), 1
    if rule.unit is Unit.SECONDS:
        longest = max([np.nanmax(verdicts.values), *(level for _, _, level in levels(rule))])
        unit = next((unit for unit, size in _TIME_UNITS.items() if longest >= 2 * size), "s")
        y["ticksuffix"], scale = f" {unit}", _TIME_UNITS[unit]
    elif rule.unit is Unit.PERCENT:
        y["ticksuffix"] = "%"
    elif rule.scope == "window":
        y = {}
    groups, places = np.unique(verdicts.groups, return_inverse=True)
    reds = np.bincount(places, verdicts.statuses == Status.RED)
    traces = []
    for place, group in enumerate(np.argsort(-reds, kind="stable")[: len(figures.LINES)]):
        mine = places == group
        at, numbers = times(verdicts.at[mine], zone), verdicts.values[mine] / scale
        traces.append(_line(groups[group] or rule.metric, at, numbers, place))
    axis = figures.time_axis(verdicts.at, zone)
    traces += judgement(verdicts, axis["range"], zone, scale)
    return figures.figure(traces, axis, y, hovermode="x unified", showlegend=True)


def _filled(series: Series, fill: float) -> tuple[Array, Array]:
    """With a point at both ends of each stretch without rows, which a line would hide."""
    starts, ends, numbers = series
    gaps = np.flatnonzero((ends[:-1] < starts[1:]) & (ends[:-1] > starts[:-1]))
    lasts = starts[gaps + 1] - (ends - starts)[gaps]
    lasts = lasts[lasts - ends[gaps] > (ends - starts)[gaps] // 2]
    filled = np.sort(np.concatenate([starts, ends[gaps], lasts]))
    spread = np.full(len(filled), fill, float)
    spread[filled.searchsorted(starts)] = numbers
    return filled, spread


def _worst_of_each_stretch(cells: Array) -> tuple[Array, Array]:
    """Where each of at most `MOST_CELLS` stretches starts, and each row's highest place in it."""
    rows, length = cells.shape
    size = -(-length // MOST_CELLS)
    padded = np.pad(np.nan_to_num(cells, nan=-1), ((0, 0), (0, -length % size)), constant_values=-1)
    firsts = np.arange(0, length, size)
    return firsts, firsts + padded.reshape(rows, -1, size).argmax(axis=2)


def _line(name: str, at: list[str], numbers: Array, place: int) -> Trace:
    points = np.count_nonzero(~np.isnan(numbers))
    is_dense = points > MOST_MARKS
    return {
        "name": label(name),
        "x": at,
        "y": values(numbers),
        "mode": "lines" if is_dense else "lines+markers",
        "line": figures.LINES[place] | ({"width": 1.2} if is_dense else {}),
        "marker": {"size": 4 if points > 10 else 8},
        "cliponaxis": False,
        "hovertemplate": figures.HOVERED_VALUE,
    }
