"""Lays one mapping over another: a target over what it overrides, a monitor over the defaults."""

from collections.abc import Mapping
from typing import Any

from reconciler.model.monitor import PROFILE_KINDS
from reconciler.model.origins import PlacedDict, PlacedList


def overlay(base: Any, top: Any, levels: int = -1) -> Any:
    """Mappings merge key by key, down to `levels` if given. Anything else on top replaces."""
    if not (levels and isinstance(base, PlacedDict) and isinstance(top, PlacedDict)):
        return top
    merged = base.copy()
    for key, value in top.items():
        merged.put(key, overlay(base.get(key), value, levels - 1), top.places[key])
    return merged


def overlay_monitor(base: Any, top: Any) -> Any:
    """Merges the fields of fields, so notifications go event by event. Top chooses the profile."""
    merged = overlay(base, top, levels=2)
    if merged is not top:
        for kind in displaced_profiles(top):
            merged.pop(kind, None)
    return merged


def displaced_profiles(fields: Mapping[str, Any]) -> list[str]:
    """The other kinds of profile, if the fields choose one."""
    if all(fields.get(kind) is None for kind in PROFILE_KINDS):
        return []
    return [kind for kind in PROFILE_KINDS if kind not in fields]


def joined(key: str, *mappings: PlacedDict) -> PlacedList:
    """What the mappings hold under a key, in one list. A single value counts as a list of one."""
    items = PlacedList()
    for mapping in mappings:
        value = mapping.get(key)
        if isinstance(value, PlacedList):
            items += value
            items.places += value.places
        elif value is not None:
            items.add(value, mapping.places[key])
    return items
