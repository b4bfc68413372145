"""Rules' verdicts over time, and which rules belong on which chart."""

from collections import defaultdict
from functools import partial

import numpy as np
from pydantic_core import from_json

from reconciler.app.pages.metric_names import metric_token
from reconciler.metrics.cells import ALL_MODELS
from reconciler.metrics.schema import TABLE_ROW
from reconciler.metrics.segments import Array
from reconciler.metrics.windows import micros, moment
from reconciler.model.rules import RuleSpec
from reconciler.planning.stored import StoredMonitor
from reconciler.report.measurements import Measurements
from reconciler.report.views import Verdicts
from reconciler.store import overview
from reconciler.store.database import Session

#: A year of hours fits.
MOST_ON_A_METRIC = 10_000
MOST_OF_A_RULE = 1_000


def of_rule(session: Session, monitor: StoredMonitor, rule: RuleSpec) -> Verdicts:
    return _series(rule, overview.verdicts(session, monitor.id, rule.name, MOST_OF_A_RULE))


def on_charts(
    session: Session, monitor: StoredMonitor, shown: Measurements
) -> dict[str, list[Verdicts]]:
    """Under each charted metric's token, the rules that judge the very series that is drawn."""
    selection, since = shown.selection, moment(shown.volume.starts[0])
    of_table = ["count", *(shown.quality.series if shown.quality else ())]
    charted = {selection.metric, *(f"{TABLE_ROW}.{name}" for name in of_table)}
    is_null = any(each.value == each.group == selection.slice for each in shown.choices.slices)
    group = selection.slice + "=(null)" * is_null
    found = defaultdict(list)
    for rule in monitor.spec.rules:
        if rule.scope == "window" and metric_token(rule) in charted and _fits(rule, shown):
            read = partial(
                overview.verdicts, session, monitor.id, rule.name, since=since, group=group
            )
            # Passes are most of the rows, and add nothing to a chart unless the limits move.
            limits_move = bool(rule.change or rule.anomaly)
            if rows := read(MOST_ON_A_METRIC, passes=limits_move) or read(1):
                found[metric_token(rule)].append(_series(rule, rows))
    return found


def _fits(rule: RuleSpec, shown: Measurements) -> bool:
    selection = shown.selection
    is_drift = shown.metric_is_drift and metric_token(rule) == selection.metric
    return (
        str(rule.granularity or selection.granularity) == selection.granularity
        and (rule.model or ALL_MODELS) == (selection.model or ALL_MODELS)
        and all(name.casefold() == selection.column.casefold() for name in rule.column_names)
        and (not is_drift or (rule.drift_type == "baseline") == bool(selection.against))
    )


def _series(rule: RuleSpec, rows: list[overview.StoredVerdict]) -> Verdicts:
    results = [from_json(row.document) for row in rows]

    def numbers(field: str) -> Array:
        return np.array([result.get(field) for result in results], float)

    return Verdicts(
        rule=rule,
        at=np.array([micros(row.at) for row in rows], np.int64),
        groups=np.array([row.group for row in rows], object),
        statuses=np.array([row.status for row in rows], object),
        values=numbers("value"),
        lower=numbers("lower"),
        upper=numbers("upper"),
    )
