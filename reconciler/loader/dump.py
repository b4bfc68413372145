"""Writes specs as YAML that reads as if a person had typed it."""

import re
from typing import Any

import yaml

from reconciler.model.monitor import MonitorSpec

_LONGEST_INLINE = 80


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_list(dumper: _Dumper, items: Any) -> yaml.Node:
    is_flat = not any(isinstance(item, dict | list | tuple) for item in items)
    inline = is_flat and sum(len(str(item)) + 2 for item in items) <= _LONGEST_INLINE
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=inline)


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    # Other line breaks than \n survive only as escapes.
    style = '"' if re.search("[\r\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(list, _represent_list)
_Dumper.add_representer(tuple, _represent_list)
_Dumper.add_representer(str, _represent_text)


def to_yaml(data: Any) -> str:
    """JSON-like values in the order given. Text comes back from the loader exactly as it is."""
    return yaml.dump(
        _escaped(data), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000
    )


def monitor_fields(spec: MonitorSpec) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    fields = spec.model_dump(mode="json", exclude_defaults=True)
    if spec.on_commit == (spec.schedule is None):
        fields.pop("on_commit", None)
    return fields


def monitor_yaml(name: str, spec: MonitorSpec) -> str:
    """A whole spec file that declares the monitor."""
    return to_yaml({"monitors": {name: monitor_fields(spec)}})


def _escaped(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _escaped(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_escaped(item) for item in data]
    return str(data).replace("${", "$${") if isinstance(data, str) else data
