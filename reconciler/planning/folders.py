"""Which folder beneath `<home>/metrics` is whose.

A monitor keeps its folder for life, so a move touches no file and breaks no reader. A folder
therefore need not bear its monitor's name. Those exceptions are also remembered beside the folders,
so that a monitor that is created again finds its history, even in a new state.
"""

from collections.abc import Iterable, Mapping
from itertools import chain, count

from reconciler.planning.stored import StoredMonitor


def assign(
    new_names: Iterable[str], existing: Iterable[StoredMonitor], remembered: Mapping[str, str]
) -> dict[str, str]:
    """A folder for each new monitor: its former one, else its name, else `name~2` and so on."""
    # Without regard to case, as some file systems are.
    in_use = {monitor.folder.casefold() for monitor in existing}
    reserved = {folder.casefold(): name for name, folder in remembered.items()}
    assigned = {}
    for name in new_names:
        choices = chain([remembered.get(name, name)], (f"{name}~{number}" for number in count(2)))
        assigned[name] = next(
            folder
            for folder in choices
            if folder.casefold() not in in_use and reserved.get(folder.casefold(), name) == name
        )
        in_use.add(assigned[name].casefold())
    return assigned


def to_remember(remembered: Mapping[str, str], changed: Mapping[str, str]) -> dict[str, str]:
    """The exceptions, once the monitors in `changed` have those folders."""
    taken = set(changed.values())
    kept = {name: folder for name, folder in remembered.items() if folder not in taken}
    return {name: folder for name, folder in (kept | dict(changed)).items() if name != folder}
