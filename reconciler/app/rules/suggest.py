"""`suggest`: profile a table, draw rules from the profile, and keep those that pass on it."""

import textwrap
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa

from reconciler.app import first_spec, guessing
from reconciler.app.judging import table_opener
from reconciler.app.locations import Locator, MonitorLocations
from reconciler.app.profiling import preview
from reconciler.app.rules import table_scope
from reconciler.app.rules.history import History
from reconciler.app.rules.occasion import Occasion
from reconciler.app.workspace import Workspace
from reconciler.engine import keys, survey
from reconciler.engine.rules import schemas
from reconciler.engine.rules.binding import Table
from reconciler.engine.tasks import open_executor
from reconciler.loader.dump import monitor_fields, to_yaml
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.schema import TABLE_ROW
from reconciler.model.errors import ReconcilerError
from reconciler.model.granularity import Granularity
from reconciler.model.monitor import MonitorSpec
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import RuleMemory
from reconciler.model.rule_results import Suggestion, Suggestions
from reconciler.model.rules import RuleSpec
from reconciler.model.timezones import zone
from reconciler.planning.placement import Placement
from reconciler.rules import suggestions
from reconciler.rules.survey import ColumnSurvey, Role, Seen, Survey, ValueKind

SURVEYED = timedelta(days=182)
MAX_KEYS_TRIED = 4

_DAY = Granularity(1, "day")
_ROLES: dict[Role, str] = {
    "identifier": r"(.*_)?(id|key|uuid|guid|pk|sk|no|nr|number|seq|offset|version)",
    "calendar": r"(.*_)?(year|quarter|month|week|day|hour|minute|date|dt|ds|ts|epoch|at)",
    "email": r"(.*_)?e_?mail(_address)?",
}


def suggest(workspace: Workspace, table_name: str, timezone: str | None) -> Suggestions:
    subject = first_spec.Subject.find(workspace, table_name)
    snapshot, existing = subject.open(), subject.monitor
    if existing:
        fields = monitor_fields(subject.desired.monitors[existing])
    else:
        fields = {"table_name": subject.table_name}
        fields |= guessing.profile_block(snapshot, guessing.find_time_column(snapshot))[1]
        if personal := guessing.personal_columns(snapshot.schema):
            fields["columns"] = {"exclude": personal}
    if timezone:
        try:
            zone(timezone)
        except ValueError as error:
            raise ReconcilerError(f"timezone: {error}") from None
        fields["timezone"] = timezone
    name, spec = existing or subject.default_name, MonitorSpec.model_validate(fields)
    table = Table(name, spec, snapshot, datetime.now(UTC), table_opener(lambda: subject.locator))

    found = _survey(workspace, table)
    rows, chosen = _borne_out(workspace, table, found)
    heading = f"Suggested from version {snapshot.version} of the table, with {rows:,} rows."
    if existing:
        heading += f"\nAdd these rules to the monitor in {subject.file_of(existing)}."
        shown = ("table_name", "timezone", "time_series", "inference_log", "columns")
        fields = {field: value for field, value in fields.items() if field in shown}
    return Suggestions(
        monitor=name,
        fields=fields,
        table_version=snapshot.version,
        rows=rows,
        suggestions=tuple(chosen),
        spec=_as_yaml(heading, name, fields, chosen),
    )


def _survey(workspace: Workspace, table: Table) -> Survey:
    """Day by day if the table has days, and else as a whole."""
    snapshot, windowed = table.snapshot, table.spec.windowed
    time_column = windowed.timestamp_col if windowed else guessing.find_time_column(snapshot)
    seen = _profile(workspace, table, time_column)
    if time_column and not seen[TABLE_ROW]:
        time_column, seen = None, _profile(workspace, table, None)
    if not any(each.count for each in seen[TABLE_ROW]):
        raise ReconcilerError(f"{snapshot.location} has no rows to suggest rules from.")

    roles = {
        name: role
        for role, pattern in _ROLES.items()
        for name in guessing.columns_named(snapshot.schema, pattern)
    }
    if time_column:
        roles[table.column(time_column).path[0]] = "calendar"
    personal = guessing.columns_named(snapshot.schema, guessing.PERSONAL)
    public = set(table.visible_columns) - set(personal)
    columns = [
        ColumnSurvey(f.name, _kind(f.type), roles.get(f.name), f.name not in public, seen[f.name])
        for f in snapshot.schema
        if _can_be_named(f.name)
    ]
    return Survey(
        schemas.columns_of(snapshot.schema),
        columns,
        time_column,
        _each_day(seen[TABLE_ROW]) if time_column else {},
        has_daily_windows=bool(time_column and windowed and _DAY in windowed.granularities),
    )


def _profile(workspace: Workspace, table: Table, time_column: str | None) -> dict[str, list[Seen]]:
    profile: dict[str, Any] = {"snapshot": {}}
    until = table.now
    if time_column:
        days = {"timestamp_col": time_column, "granularities": [_DAY], "lookback": SURVEYED}
        profile = {"time_series": days}
        newest = guessing.newest_time(table.snapshot, table.column(time_column).path[0])
        until = min(newest or until, until)
    spec = MonitorSpec(table_name="./surveyed", timezone=table.spec.timezone, **profile)
    outputs = Locator({}, workspace.specs, workspace.home).outputs(Placement(spec, {}, table.name))
    places = MonitorLocations(table=table.snapshot.location, baseline=None, **vars(outputs))
    with preview(workspace, spec, places, table.snapshot, until) as metrics:
        return survey.read(metrics, str(_DAY) if time_column else None, table.zone)


def _borne_out(workspace: Workspace, table: Table, found: Survey) -> tuple[int, list[Suggestion]]:
    """The table's rows, and the suggestions that pass on all of them and are not yet rules."""
    with open_executor(workspace.cluster) as executor:
        occasion = Occasion(
            table, table.now, table.now, executor, RuleMemory(), History(), explains=False
        )
        count = RuleSpec.model_validate({"metric": "row_count", "expect": "> 0"})
        rows = int(table_scope.judge(occasion, [count])[0].result.value or 0)
        chosen = _passing(occasion, suggestions.suggest(found))
        # One at a time, since each needs memory for all its values, and one key is enough.
        guesses = (suggestions.unique(key, rows) for key in _likely_keys(table, found))
        chosen[2:2] = islice((it for guess in guesses for it in _passing(occasion, [guess])), 1)
    taken = {rule.name for rule in table.spec.rules}
    return rows, [each for each in chosen if RuleSpec.model_validate(each.rule).name not in taken]


def _passing(occasion: Occasion, candidates: Iterable[Suggestion]) -> list[Suggestion]:
    """Window rules are drawn from the very metrics that they judge, so they need no trial."""
    pairs = [(each, RuleSpec.model_validate(each.rule)) for each in candidates]
    entries = table_scope.judge(occasion, [rule for _, rule in pairs if rule.scope == "table"])
    fine = (Status.PASS, Status.NO_BASELINE)
    failed = {entry.result.rule for entry in entries if entry.result.status not in fine}
    return [each for each, rule in pairs if rule.name not in failed]


def _likely_keys(table: Table, found: Survey) -> Iterable[tuple[str, ...]]:
    discrete = [c for c in found.columns if c.kind in ("integer", "text", "time") and not c.nulls]
    identifiers = {column.name for column in discrete if column.role == "identifier"}
    likely = keys.likely_keys(table.snapshot, [column.name for column in discrete], identifiers)
    return islice(likely, MAX_KEYS_TRIED)


def _can_be_named(column: str) -> bool:
    """A rule's name holds its column's, and is one line of limited length."""
    return column.isprintable() and column == column.strip() and len(column) <= 150


def _kind(type_: pa.DataType) -> ValueKind:
    kinds: dict[Kind, ValueKind] = {Kind.NUMBER: "number", Kind.TEXT: "text", Kind.INSTANT: "time"}
    return "integer" if pa.types.is_integer(type_) else kinds.get(kind_of(type_), "other")


def _each_day(seen: list[Seen]) -> dict[datetime, int]:
    rows, first = {each.day.date(): each.count for each in seen}, seen[0].day
    days = (first + timedelta(days) for days in range((max(rows) - first.date()).days + 1))
    return {day: rows.get(day.date(), 0) for day in days}


def _as_yaml(heading: str, name: str, fields: dict[str, Any], chosen: list[Suggestion]) -> str:
    rules = "".join(f"# {each.evidence}\n{to_yaml([each.rule])}" for each in chosen)
    text = textwrap.indent(f"{heading}\n", "# ") + to_yaml({"monitors": {name: fields}})
    return text + ("    rules:\n" + textwrap.indent(rules, " " * 6) if chosen else "")
