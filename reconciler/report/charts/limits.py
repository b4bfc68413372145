"""What a rule adds to a chart: its limits, and the places where they were breached."""

from datetime import tzinfo
from fractions import Fraction

import numpy as np

from reconciler.model.conditions import Condition, Unit
from reconciler.model.rule_judgements import Status
from reconciler.model.rules import RuleSpec
from reconciler.report.charts import figures
from reconciler.report.charts.figures import Trace, label, times, values
from reconciler.report.views import Verdicts

_BREACHES = {
    Status.RED: ("red", figures.RED, "x"),
    Status.ORANGE: ("orange", figures.ORANGE, "triangle-up"),
}
_BEYOND_ANY_AXIS = 10**300


def judgement(verdicts: Verdicts, edges: list[str], zone: tzinfo, scale: int) -> list[Trace]:
    """`edges` are the ends of the time axis. Values are divided by `scale`."""
    traces: list[Trace] = [
        {
            "name": label(name),
            "x": edges,
            "y": [level / scale] * 2,
            "mode": "lines",
            "line": {"color": colour, "width": 1.2, "dash": dash},
            "hoverinfo": "skip",
        }
        for name, (colour, dash), level in levels(verdicts.rule)
    ]
    if not traces and len(set(verdicts.groups)) == 1:
        traces += _band(verdicts, zone, scale)
    for status, (name, colour, symbol) in _BREACHES.items():
        if (breached := (verdicts.statuses == status) & ~np.isnan(verdicts.values)).any():
            traces.append(
                {
                    "name": f"{name} verdict",
                    "x": times(verdicts.at[breached], zone),
                    "y": values(verdicts.values[breached] / scale),
                    "mode": "markers",
                    "marker": {"color": colour, "symbol": symbol, "size": 11},
                    "hovertemplate": figures.HOVERED_VALUE,
                }
            )
    return traces


def levels(rule: RuleSpec) -> list[tuple[str, tuple[str, str], float]]:
    """The limits that never move. A share of the rows does, and is drawn as a band."""
    red, orange = (figures.RED, "dash"), (figures.ORANGE, "dot")
    conditions: list[tuple[str, tuple[str, str], Condition | None]] = [
        ("expected", red, rule.expectation)
    ]
    if rule.thresholds:
        conditions = [("orange", orange, rule.thresholds.orange), ("red", red, rule.thresholds.red)]
    percent = Fraction(1, 1 if rule.unit is Unit.PERCENT else 100)
    of_rows = rule.scope != "window" and rule.unit is not Unit.PERCENT
    return [
        (f"{word} {condition}", style, float(limit.value(percent)))
        for word, style, condition in conditions
        if condition
        for limit in condition.limits
        if limit.unit is not Unit.PERCENT or not of_rows
        if abs(limit.amount) < _BEYOND_ANY_AXIS
    ]


def _band(verdicts: Verdicts, zone: tzinfo, scale: int) -> list[Trace]:
    known = ~(np.isnan(verdicts.lower) & np.isnan(verdicts.upper))
    edges = [edge[known] for edge in (verdicts.lower, verdicts.upper) if not np.isnan(edge).all()]
    traces: list[Trace] = [
        {
            "name": "expected range" if len(edges) == 2 else "limit",
            "x": times(verdicts.at[known], zone),
            "y": values(edge / scale),
            "mode": "lines" if len(edge) > 1 else "markers",
            "line": {"color": "#6b758688", "width": 1, "shape": "hvh"},
            "marker": {"symbol": "line-ew-open", "size": 24, "color": figures.GREY},
            "hovertemplate": figures.HOVERED_VALUE,
            "showlegend": edge is edges[-1],
        }
        for edge in edges
    ]
    if len(traces) == 2:
        traces[1] |= {"fill": "tonexty", "fillcolor": "#6b758618"}
    return traces
