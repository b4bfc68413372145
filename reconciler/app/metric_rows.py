"""Reading a monitor's metric tables."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.app.locations import locate
from reconciler.app.workspace import Workspace
from reconciler.engine.archive import DRIFT, PROFILE
from reconciler.lake.output import OutputTable
from reconciler.model.errors import NotFoundError, did_you_mean
from reconciler.model.granularity import Granularity
from reconciler.model.monitor import MonitorSpec
from reconciler.store import monitors

ALL_SLICES = "all"


def read(
    workspace: Workspace,
    name: str,
    *,
    drift: bool,
    column: str | None,
    slice_: str | None,
    granularity: str | None,
    since: datetime | None,
    last: int | None,
    offset: int,
    limit: int | None,
) -> pa.Table:
    with workspace.database.read() as session:
        monitor = monitors.get(session, name)
    if monitor.spec.profile is None:
        raise NotFoundError(f"'{name}' has only rules, so it has no metrics.")
    kind = DRIFT if drift else PROFILE
    table = OutputTable(getattr(locate(workspace, monitor), kind), kind)
    if table.open() is None:
        raise NotFoundError(f"'{name}' has no metrics yet. Run `reconciler refresh {name}`.")

    equal = _slice(monitor.spec, slice_) if slice_ != ALL_SLICES else {}
    if granularity:
        equal["granularity"] = _granularity(monitor.spec, granularity)
    between = {"window.start": (since, None)} if since else {}
    if column or last:
        keys = table.read(["window", "column_name"], equal, between)
        if column and len(keys):
            equal["column_name"] = _known(
                "column", column, keys["column_name"].unique().to_pylist()
            )
        if (
            last
            and len(starts := pc.struct_field(keys["window"], "start").unique().drop_null()) > last
        ):
            between = {"window.start": (starts.sort()[-last].as_py(), None)}
    windows = {}
    if limit is not None:
        starts, offset = _windows_of(table.read(["window"], equal, between), offset, limit)
        windows["window.start"] = starts
    return _in_order(table.read(None, equal | windows, between), monitor.spec).slice(offset, limit)


def _windows_of(keys: pa.Table, offset: int, limit: int) -> tuple[list[datetime | None], int]:
    """The starts of the windows that hold these rows, and the rows' offset within those."""
    starts = pa.table({"start": pc.struct_field(keys["window"], "start")})
    starts = starts.sort_by([("start", "ascending", "at_start")])["start"]
    wanted = starts.slice(offset, limit).unique().to_pylist()
    if wanted and wanted[0] is not None:  # the baseline's rows have no window, and come first
        offset -= pc.index(starts, starts[offset]).as_py()
    return wanted, offset


def _slice(spec: MonitorSpec, wanted: str | None) -> dict[str, str | None]:
    """`region` is all of that expression's slices, and `region=EU` one of them."""
    if wanted is None:
        return {"slice_key": None}
    key, _, value = wanted.rpartition("=")
    if key and wanted.casefold() not in map(str.casefold, spec.slicing_exprs):
        key = _known("slicing expression", key.strip(), list(spec.slicing_exprs))
        return {"slice_key": key, "slice_value": value.strip()}
    return {"slice_key": _known("slicing expression", wanted, list(spec.slicing_exprs))}


def _granularity(spec: MonitorSpec, wanted: str) -> str:
    known = list(map(str, spec.windowed.granularities)) if spec.windowed else []
    try:
        return _known("granularity", str(Granularity.parse(wanted)), known)
    except ValueError as error:
        raise NotFoundError(str(error)) from None


def _known(what: str, wanted: str, known: list[str]) -> str:
    for candidate in known:
        if candidate.casefold() == wanted.casefold():
            return candidate
    hint = did_you_mean(wanted, known) or f" It has: {', '.join(known[:20]) or 'none'}."
    raise NotFoundError(f"The monitor has no {what} '{wanted}'.{hint}")


def _in_order(rows: pa.Table, spec: MonitorSpec) -> pa.Table:
    """The sort is stable, so the columns of a window stay in the table's order."""
    log = spec.inference_log
    model_id = {log.model_id_col.casefold()} if log else set()
    names = ["granularity", "slice_key", "slice_value", "drift_type"]
    names += [name for name in rows.column_names if name.casefold() in model_id]
    keys = {name: rows[name] for name in names if name in rows.column_names}
    keys = pa.table({"start": pc.struct_field(rows["window"], "start"), **keys})
    order = [(name, "ascending", "at_start") for name in keys.column_names]
    return rows.take(pc.sort_indices(keys, order))
