"""Keeps a monitor's history within reach when its name or its output changes."""

import json
from collections.abc import Mapping
from pathlib import Path

from reconciler.app.locations import Outputs
from reconciler.lake.location import Location
from reconciler.model.errors import ConflictError, ReconcilerError
from reconciler.planning.placement import TABLE_KINDS

_FOLDERS = ".folders.json"
_FOLDERS_VERSION = 1


def remembered_folders(home: Path) -> dict[str, str]:
    """The monitors, present or deleted, whose default output folder does not bear their name."""
    file = home / "metrics" / _FOLDERS
    try:
        content = json.loads(file.read_bytes())
        if content["version"] > _FOLDERS_VERSION:
            raise ReconcilerError(f"{file} was written by a newer release. Upgrade to use it.")
        return dict(content["folders"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError):
        raise ReconcilerError(f"{file} is damaged. Restore it, or delete it.") from None


def remember_folders(home: Path, folders: Mapping[str, str]) -> None:
    from reconciler.lake.storage import Storage

    content = json.dumps({"version": _FOLDERS_VERSION, "folders": folders}, indent=2)
    Storage(Location(str(home / "metrics"))).write(_FOLDERS, content.encode())


def check_room(old: Outputs, new: Outputs) -> None:
    """Raise unless the copy would overwrite nothing but an earlier copy of the same tables."""
    from reconciler.lake.output import OutputTable
    from reconciler.lake.storage import Storage

    has_summaries = bool(Storage(old.summaries).list())
    for kind in TABLE_KINDS:
        source, target = (OutputTable(getattr(side, kind), kind).open() for side in (old, new))
        is_copied = source is not None or (kind == "profile" and has_summaries)
        if is_copied and target and target.table_id != (source and source.table_id):
            raise ConflictError(
                f"{target.location} holds another monitor's history, which this one's would "
                "overwrite. Choose another output_prefix or output_schema_name."
            )


def carry(old: Outputs, new: Outputs) -> None:
    """Copy the tables and summaries. Hold the monitor's lock. Safe to repeat after a failure."""
    check_room(old, new)
    for kind in TABLE_KINDS:
        source, target = getattr(old, kind), getattr(new, kind)
        # Data before the log that refers to it, so that the new table is never seen torn.
        _mirror(source, target)
        _mirror(source.child("_delta_log"), target.child("_delta_log"))
    _mirror(old.summaries, new.summaries)


def _mirror(source: Location, target: Location) -> None:
    from reconciler.lake.storage import Storage

    origin, copy = Storage(source), Storage(target)
    names = [entry.name for entry in origin.list()]
    if not names or source.uri == target.uri:
        return
    for name in names:
        copy.write(name, origin.read(name))
    copy.delete({entry.name for entry in copy.list()}.difference(names))
