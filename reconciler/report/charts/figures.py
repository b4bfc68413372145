"""What all figures share: their look, and how values and users' text get into them."""

import html
from datetime import tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.metrics.segments import Array
from reconciler.metrics.windows import DAY, MINUTE

Figure = dict[str, Any]
Trace = dict[str, Any]

BLUE, PALE_BLUE, GREY, VIOLET = "#2f5fd0", "#9db6ec", "#6b7586", "#8a4fbf"
RED, ORANGE = "#c0292f", "#b45f06"
HOVERED_VALUE = "%{y:,.6~r}"
#: Red and orange are kept for breaches. Dashes tell the lines apart where colours do not.
LINES = [
    {"color": colour, "dash": dash, "width": 2}
    for colour, dash in (
        (BLUE, "solid"),
        ("#0e8a86", "dash"),
        (VIOLET, "dot"),
        (GREY, "dashdot"),
        ("#1a2233", "longdash"),
        (PALE_BLUE, "solid"),
    )
]

_AXIS = {"automargin": True, "fixedrange": True, "zeroline": False, "gridcolor": "#eceff4"}
_FONT = "-apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif"
_LONGEST_LABEL = 28
_MILLISECOND = 1000


def figure(
    traces: list[Trace], x: dict[str, Any], y: dict[str, Any], height: int = 260, **layout: object
) -> Figure:
    font = {"family": _FONT, "size": 12, "color": "#4a5466"}
    return {
        "data": traces,
        "layout": {
            "height": height,
            "margin": {"l": 48, "r": 12, "t": 28, "b": 28},
            "font": font,
            "xaxis": _AXIS | {"showgrid": False, "linecolor": "#cfd5df", "showline": True} | x,
            "yaxis": _AXIS
            | {"exponentformat": "B", "separatethousands": True, "ticklabelstandoff": 6}
            | y,
            "legend": {
                "orientation": "h",
                "x": 0,
                "y": 1,
                "yanchor": "bottom",
                "traceorder": "normal",
            },
            "hoverlabel": {"bgcolor": "#fff", "bordercolor": "#cfd5df", "font": font},
            "dragmode": False,
            **layout,
        },
    }


def label(text: str) -> str:
    """Plotly reads tags in any text, links among them, and decodes entities."""
    if len(text) > _LONGEST_LABEL:
        text = text[: _LONGEST_LABEL - 1] + "…"
    return html.escape(text, quote=False) or "(empty)"


def values(numbers: Array) -> list[Any]:
    """JSON has no NaN, and Plotly leaves a gap for null."""
    return list(np.ma.masked_invalid(numbers).tolist())


def times(instants: Array, zone: tzinfo) -> list[str]:
    """Plotly knows no zones, so it gets the time on the monitor's clock."""
    local = pc.local_timestamp(pa.array(instants, pa.timestamp("us", str(zone))))
    shown = local.to_numpy(zero_copy_only=False)
    return list(np.datetime_as_string(shown, "ms" if (instants % MINUTE).any() else "m").tolist())


def dates(seconds: Array) -> list[str | None]:
    """The values of a date or timestamp column, in UTC."""
    texts = np.datetime_as_string(np.floor(seconds).astype("datetime64[s]")).tolist()
    return [None if text == "NaT" else text for text in texts]


def time_axis(instants: Array, zone: tzinfo) -> dict[str, Any]:
    """With a margin, so that the last mark is whole and a single one has an axis to stand on."""
    first, last = int(instants.min()), int(instants.max())
    steps = max(len(np.unique(instants)) - 1, 1)
    length = last - first
    margin = max(length * 0.6 / steps, length * 0.01, _MILLISECOND) if length else DAY // 2
    edges = np.array([first - margin, last + margin], np.int64)
    return {"type": "date", "range": times(edges, zone), "tickangle": 0}


def click_targets(starts: Array) -> dict[str, object]:
    """Lets a click on the first trace choose a window: each point's instant, in milliseconds."""
    return {"windows": (-(-starts // _MILLISECOND)).tolist()}
