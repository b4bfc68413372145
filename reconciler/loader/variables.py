"""Fills in `${var.name}`. Secret references, `${env:NAME}`, are checked and left as they are."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from reconciler.loader import bundles
from reconciler.loader.allowance import Allowance
from reconciler.loader.declarations import Declarations
from reconciler.loader.parsing import CHARACTERS_A_VALUE
from reconciler.model.errors import did_you_mean
from reconciler.model.origins import Origin
from reconciler.model.problems import FieldPath, Problem
from reconciler.model.secrets import REFERENCE

ENVIRONMENT_PREFIX = "RECONCILER_VAR_"
MAX_CHAIN = 10
SECRET_FIELDS = ("url", "storage_options", "unity")

_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^${}]*)(\})?")
_BUNDLE_NAMESPACES = ("bundle", "workspace", "resources", "artifacts", "variables")


class _UnfilledError(Exception):
    pass


@dataclass
class Filled:
    origin: Origin
    value: Any = None
    failures: dict[FieldPath, str] = field(default_factory=dict)
    """The fields that keep a placeholder, each with the reason."""
    files: set[str] = field(default_factory=set)
    """Where the variables that were used are declared."""


class Variables:
    def __init__(
        self,
        declarations: Declarations,
        target: str | None,
        overrides: Mapping[str, str],
        allowance: Allowance,
    ) -> None:
        self._declared = declarations.sections["variables"]
        self._targets = declarations.targets
        self._bundle = {"name": declarations.bundle.get("name"), "target": target}
        self._bundle["environment"] = target
        self._overrides = {name: str(value) for name, value in overrides.items()}
        self._environment = {
            name.removeprefix(ENVIRONMENT_PREFIX): value
            for name, value in os.environ.items()
            if name.startswith(ENVIRONMENT_PREFIX)
        }
        self._used: set[str] = set()
        self._allowance = allowance

    def fill(self, origin: Origin) -> Filled:
        """A copy of the fields of a monitor, catalog or channel, with the variables' values."""
        filled = Filled(origin)
        filled.value = self._fill(origin.value, (), (), filled)
        return filled

    def unknown_overrides(self) -> Iterator[Problem]:
        for name in sorted(self._overrides.keys() - self._declared.keys() - self._used):
            message = f"A value was given for the variable '{name}', which the specs do not have."
            yield Problem(message + did_you_mean(name, self._declared))

    def _fill(self, value: Any, path: FieldPath, chain: tuple[str, ...], filled: Filled) -> Any:
        self._allowance.spend(value, filled.origin)
        if isinstance(value, str):
            try:
                return self._fill_text(value, path, chain, filled) if "${" in value else value
            except _UnfilledError as error:
                if chain:
                    raise
                filled.failures[path] = str(error)
                return value
        if value is None:
            return None
        twin = value.copy()
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            # Most values are short, plain text, which has nothing to fill in and costs nothing.
            if not isinstance(item, str) or "${" in item or len(item) >= CHARACTERS_A_VALUE:
                twin[step] = self._fill(item, (*path, step), chain, filled)
        return twin

    def _fill_text(self, text: str, path: FieldPath, chain: tuple[str, ...], filled: Filled) -> Any:
        def as_text(match: re.Match[str]) -> str:
            value = self._value_of(match, path, chain, filled)
            if not isinstance(value, str):
                raise _UnfilledError(f"{match[0]} is a list or mapping, so it must stand alone.")
            return value

        if whole := _PLACEHOLDER.fullmatch(text):
            return self._value_of(whole, path, chain, filled)
        return _PLACEHOLDER.sub(as_text, text)

    def _value_of(
        self, match: re.Match[str], path: FieldPath, chain: tuple[str, ...], filled: Filled
    ) -> Any:
        if match[0] == "$${":
            return "${"
        is_secret = bool(path) and path[0] in SECRET_FIELDS
        inside = match[1].strip() if match[2] else ""
        namespace, _, rest = inside.partition(".")
        if namespace == "var" and rest:
            return self._variable(rest, path, chain, filled)
        if REFERENCE.fullmatch(match[0]):
            if is_secret:
                return match[0]
            raise _UnfilledError(
                f"{match[0]} is for secrets: a channel's url, storage_options and unity. "
                "Here, use ${var.name} and set it with RECONCILER_VAR_name."
            )
        if namespace == "bundle" and isinstance(known := self._bundle.get(rest), str):
            return known
        if namespace in _BUNDLE_NAMESPACES and rest:
            raise _UnfilledError(f"Only Databricks can fill in {match[0]}. Use a variable instead.")
        # Rules have placeholders of their own, such as ${table}.
        if "rules" in path[:1] and not namespace.startswith(("var", "env")):
            return match[0]
        shown = "This placeholder" if is_secret else f"'{match[0]}'"
        hint = f" Did you mean ${{var.{inside}}}?" if inside in self._declared else ""
        raise _UnfilledError(
            f"{shown} is neither ${{var.name}} nor ${{env:NAME}}. For a plain ${{ write $${{.{hint}"
        )

    def _variable(
        self, dotted: str, path: FieldPath, chain: tuple[str, ...], filled: Filled
    ) -> Any:
        name, *steps = parts = dotted.split(".")
        self._allowance.spend(parts, filled.origin)
        if name in chain:
            raise _UnfilledError(f"Variables go in a circle: {' -> '.join((*chain, name))}.")
        if len(chain) == MAX_CHAIN:
            raise _UnfilledError(f"Variables use variables past the limit of {MAX_CHAIN} levels.")
        value = self._fill(self._look_up(name, filled), path, (*chain, name), filled)
        for step in steps:
            if not isinstance(value, dict) or value.get(step) is None:
                raise _UnfilledError(f"The variable '{name}' has no field '{step}'.")
            value = value[step]
        return value

    def _look_up(self, name: str, filled: Filled) -> Any:
        self._used.add(name)
        if name in self._overrides:
            return self._overrides[name]
        # CI systems often insist on capitals, and set to nothing what they do not have.
        if value := self._environment.get(name) or self._environment.get(name.upper()):
            return value
        if declared := self._declared.get(name):
            if declared.is_contested:
                raise _UnfilledError(f"The variable '{name}' is declared twice.")
            filled.files.add(declared.file)
            if (default := bundles.variable_value(declared.value)) is not None:
                return default
        setters = [key for key, layer in self._targets.items() if name in layer["variables"]]
        if declared or setters:
            choice = f", or choose a --target that sets it: {', '.join(setters)}" if setters else ""
            message = f"The variable '{name}' has no value. Pass --var {name}=VALUE{choice}."
            raise _UnfilledError(message)
        raise _UnfilledError(f"There is no variable '{name}'.{did_you_mean(name, self._declared)}")
