"""Field by field differences between two specs, with secrets masked."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from reconciler.model.base import Spec
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.monitor import MonitorSpec
from reconciler.model.notifications import ChannelSpec
from reconciler.planning.plan import FieldChange

Path = tuple[str, ...]

# Their items are matched by name, so that inserting one does not seem to change all that follow.
_NAMED_LISTS = ("rules", "custom_metrics")


def shown(spec: Spec) -> dict[str, Any]:
    """The whole spec, fit to be printed or audited."""
    return spec.masked() if isinstance(spec, CatalogSpec | ChannelSpec) else spec.canonical()


def differences(old: Spec | None, new: Spec) -> tuple[FieldChange, ...]:
    """With no old spec, the fields that differ from their defaults."""
    before, after = _Views.of(old) if old else _Views(), _Views.of(new)
    paths = _differing(before.exact, after.exact) if old else _given(after.brief)
    return tuple(FieldChange(_label(path), before.at(path), after.at(path)) for path in paths)


@dataclass(frozen=True)
class _Views:
    """A spec as it is compared, as it is shown, and as it is shown without its defaults."""

    exact: dict[str, Any] = field(default_factory=dict)
    masked: dict[str, Any] = field(default_factory=dict)
    brief: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Spec) -> "_Views":
        exact = spec.canonical()
        brief = spec.model_dump(mode="json", exclude_defaults=True)
        if not isinstance(spec, MonitorSpec):
            masked = shown(spec)
            return cls(exact, masked, {key: masked[key] for key in brief})
        for document in (exact, brief):
            document.pop("moved_from", None)
            for key in _NAMED_LISTS:
                items = zip(getattr(spec, key), document.get(key, ()), strict=True)
                document[key] = {
                    item.name: {name: value for name, value in dumped.items() if name != "name"}
                    for item, dumped in items
                }
        return cls(exact, exact, brief)

    def at(self, path: Path) -> Any:
        value = _lookup(self.brief, path)
        value = _lookup(self.masked, path) if value is None else value
        return None if value == [] else value


def _differing(old: Any, new: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(old, dict) and isinstance(new, dict) and not _differ_in_a_null(old, new):
        for key in old | new:
            yield from _differing(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield path


def _differ_in_a_null(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """A key without a value, such as a required column of any type, shows only in its mapping."""
    return any(old.get(key) is new.get(key) for key in old.keys() ^ new.keys())


def _given(brief: dict[str, Any]) -> Iterator[Path]:
    for key, value in brief.items():
        if key in _NAMED_LISTS or (isinstance(value, dict) and value):
            yield from ((key, inner) for inner in value)
        else:
            yield (key,)


def _lookup(document: Any, path: Path) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _label(path: Path) -> str:
    if path[0] in _NAMED_LISTS:
        return ".".join((f"{path[0]}[{path[1]}]", *path[2:]))
    return ".".join(path)
