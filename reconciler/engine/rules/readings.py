"""From the measures that a metric needs to its value."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa

from reconciler.engine.rules.binding import BoundRule
from reconciler.engine.rules.groups import UNGROUPED
from reconciler.engine.rules.measures import (
    Bytes,
    Extremes,
    Lengths,
    Measure,
    Outcomes,
    Products,
    Rows,
    State,
    Times,
    Total,
)
from reconciler.engine.rules.queries import Orphans
from reconciler.engine.rules.scans import Measured, Probe
from reconciler.engine.rules.selections import Selection
from reconciler.engine.rules.tallies import (
    Distinct,
    KeyCollector,
    NumberCollector,
    Quantile,
    collector_for,
)
from reconciler.model.rule_metrics import Takes

_ZERO = Fraction(0)
_LARGEST_DOUBLE = Fraction(sys.float_info.max)
_LARGEST_SINGLE = Fraction(float(np.finfo(np.float32).max))


@dataclass(frozen=True)
class Reading:
    """`rows` are those that were measured. `is_empty` tells of the scope, before `where`."""

    value: Fraction | None = None
    rows: int | None = None
    ignored_nulls: int | None = None
    is_empty: bool = False
    error: str | None = None


@dataclass(frozen=True)
class _Need:
    measures: tuple[Measure, ...]
    derive: Callable[..., Fraction | None]


def _part(measure: Measure | None, position: int, otherwise: Fraction | None = None) -> _Need:
    assert measure
    return _Need((measure,), lambda state: state[position] if state else otherwise)


def _offenders(bound: BoundRule) -> _Need:
    assert bound.test
    return _part(Outcomes(bound.test), 0, _ZERO)


def _ignored(bound: BoundRule) -> _Need:
    """The rows that a null lets through."""
    if bound.rule.nulls == "fail" or bound.rule.definition.offence in (None, "not_a_key"):
        return _Need((), lambda: _ZERO)
    if bound.test:
        return _part(Outcomes(bound.test), 1, _ZERO)
    return _part(Outcomes(bound.null_keys), 0, _ZERO)


def _orphans(bound: BoundRule) -> _Need:
    assert bound.referenced
    keys = KeyCollector(bound.key, complete=True, needs_every_key=True)
    measures: list[Measure] = [Orphans(keys, bound.referenced)]
    if bound.rule.nulls == "fail":
        measures.append(Outcomes(bound.null_keys))
    return _Need(tuple(measures), lambda *states: sum((each[0] for each in states if each), _ZERO))


def _of_keys(
    bound: BoundRule, derive: Callable[[State], Fraction | None], complete: bool = False
) -> _Need:
    return _Need((Distinct(collector_for(bound.key, complete)),), derive)


def _quantile(bound: BoundRule) -> _Need:
    return _part(Quantile(NumberCollector(bound.key), Fraction(repr(bound.rule.quantile))), 0)


_NEEDS: dict[str, Callable[[BoundRule], _Need]] = {
    "rows": lambda _: _part(Rows(), 0, _ZERO),
    "bytes": lambda _: _part(Bytes(), 0, _ZERO),
    "offenders": _offenders,
    "ignored": _ignored,
    "orphans": _orphans,
    "distinct": lambda b: _of_keys(b, Distinct.count),
    "distinct_complete": lambda b: _of_keys(b, Distinct.count, complete=True),
    "entropy": lambda b: _of_keys(b, Distinct.entropy),
    "quantile": _quantile,
    "lowest": lambda b: _part(Extremes(b.key[0]), 0),
    "highest": lambda b: _part(Extremes(b.key[0]), 1),
    "total": lambda b: _part(Total(b.key[0]), 0),
    "numbers": lambda b: _part(Total(b.key[0]), 1),
    "variance": lambda b: _Need((Products(b.key[0], b.key[0]),), Products.variance),
    "correlation": lambda b: _Need((Products(*b.key),), Products.correlation),
    "shortest": lambda b: _part(Lengths(b.key[0]), 0),
    "longest": lambda b: _part(Lengths(b.key[0]), 1),
    "newest": lambda b: _part(Times(b.key[0], b.table.zone), 1),
    "query": lambda b: _part(b.select, 0),
}


class Gauge:
    """One rule's metric on one selection. `facts` meet the needs that no scan can."""

    def __init__(
        self, bound: BoundRule, selection: Selection, facts: Mapping[str, Fraction | None]
    ) -> None:
        self.bound, self.selection = bound, selection
        self._facts = facts
        wanted = (*bound.rule.definition.needs, "rows", "ignored")
        self._needs = {name: _NEEDS[name](bound) for name in wanted if name not in facts}

    def on(self, selection: Selection) -> "Gauge":
        return Gauge(self.bound, selection, self._facts)

    @property
    def probes(self) -> list[Probe]:
        measures = (measure for need in self._needs.values() for measure in need.measures)
        return [Probe(self.selection.scope, Rows()), *(Probe(self.selection, m) for m in measures)]

    def read(self, measured: Mapping[Probe, Measured]) -> dict[str, Reading]:
        """A reading for each group, or a single one if there is no group."""
        if error := next(filter(None, (measured[probe].error for probe in self.probes)), None):
            return {UNGROUPED: Reading(error=error)}
        is_empty = not measured[Probe(self.selection.scope, Rows())].groups
        groups = sorted(measured[Probe(self.selection, Rows())].groups) or [UNGROUPED]
        found = {
            name: [measured[Probe(self.selection, measure)].groups for measure in need.measures]
            for name, need in self._needs.items()
        }

        def known(group: str) -> dict[str, Fraction | None]:
            return {
                name: need.derive(*(states.get(group, ()) for states in found[name]))
                for name, need in self._needs.items()
            }

        return {group: self._reading({**self._facts, **known(group)}, is_empty) for group in groups}

    def _reading(self, known: Mapping[str, Fraction | None], is_empty: bool) -> Reading:
        metric = self.bound.rule.definition
        arguments = [known[name] for name in metric.needs]
        rows, ignored = int(known["rows"] or 0), int(known["ignored"] or 0)
        if is_empty:
            return Reading(metric.when_empty, rows, is_empty=True)
        if None in arguments:
            return Reading(None, rows)
        if any(abs(argument or _ZERO) > _LARGEST_DOUBLE for argument in arguments):
            return Reading(error="A value is too large to calculate with.")
        value = metric.formula(*arguments)
        return Reading(None if value is None else self._in_own_type(value), rows, ignored or None)

    def _in_own_type(self, value: Fraction) -> Fraction:
        """A float stands for its shortest digits, so that a stored 0.1 equals a limit of 0.1."""
        key = self.bound.key
        if self.bound.rule.definition.takes is not Takes.NUMBER:
            return value
        if key[0].type == pa.float32() and abs(value) <= _LARGEST_SINGLE:
            single = np.float32(float(value))
            if float(single) == value:
                return Fraction(str(single))
        return Fraction(repr(float(value))) if pa.types.is_floating(key[0].type) else value
