"""Puts pydantic's errors in the words of someone who is writing a spec."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from reconciler.loader.variables import SECRET_FIELDS
from reconciler.model.errors import did_you_mean
from reconciler.model.monitor import MonitorSpec
from reconciler.model.origins import holds
from reconciler.model.problems import FieldPath

MAX_ERRORS_EACH = 50

_EXPECTED = {
    "bool": "true or false",
    "dict": "a mapping",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "model": "a mapping",
    "string": "text",
    "tuple": "a list",
}
_SPLIT_AT_COMMA = "Inside { }, a comma ends a value: put a value that has commas in quotes."


def explain(
    error: ValidationError, model: type[BaseModel], value: Any
) -> list[tuple[FieldPath, str]]:
    """Each faulty field with a message. A misspelt field is not reported as missing as well."""
    explained: dict[FieldPath, str] = {}
    misspelt: list[tuple[FieldPath, str]] = []
    details = error.errors(include_url=False)[:MAX_ERRORS_EACH]
    for detail in sorted(details, key=lambda detail: detail["type"] == "missing"):
        field = _written_path(detail, value)
        if detail["input"] is None and field[:1] == ("storage_options",):
            field, message = field[:1], f"An option has no value. {_SPLIT_AT_COMMA}"
        elif detail["type"] == "extra_forbidden":
            field, message = _unknown_field(field, detail["input"], model)
            misspelt.append((field[:-1], message))
        elif detail["type"] == "missing":
            if any(at == field[:-1] and f"'{field[-1]}'?" in hint for at, hint in misspelt):
                continue
            message = "This field is required."
        elif detail["type"] == "default_factory_not_called":
            continue
        else:
            message = _message(detail, field, model)
        explained.setdefault(field, message)
    return list(explained.items())


def _written_path(detail: ErrorDetails, value: Any) -> FieldPath:
    """The error's path without the steps that pydantic adds for the branches of a union."""
    path: list[str | int] = []
    for step in detail["loc"]:
        if holds(value, step):
            value = value[step]
        elif not (detail["type"] == "missing" and step is detail["loc"][-1]):
            continue
        path.append(step)
    return tuple(path)


def _unknown_field(field: FieldPath, value: Any, model: type[BaseModel]) -> tuple[FieldPath, str]:
    known = fields_at(model, field[:-1])
    if model is MonitorSpec and len(field) == 1:
        known.append("rule_sets")  # The loader expands them, so the model has no such field.
    if hint := did_you_mean(str(field[-1]), known):
        return field, f"Unknown field.{hint}"
    if value is None:
        # The key may be the second half of a secret, so it is named only where none can be.
        is_safe = not any(name in model.model_fields for name in SECRET_FIELDS)
        return field if is_safe else field[:-1], f"Unknown field with no value. {_SPLIT_AT_COMMA}"
    return field, f"Unknown field. Expected {'one of ' + ', '.join(known) if known else 'none'}."


def fields_at(model: type[BaseModel], path: FieldPath) -> list[str]:
    models = [model]
    for step in path:
        if isinstance(step, str):
            fields = [found for one in models if (found := one.model_fields.get(step))]
            models = [inner for found in fields for inner in _models_in(found.annotation)]
    return list(dict.fromkeys(key for one in models for key in one.model_fields))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _message(detail: ErrorDetails, field: FieldPath, model: type[BaseModel]) -> str:
    kind, given = detail["type"], detail["input"]
    if given is None or kind == "string_too_short":
        return "This has no value. Give one, or remove it."
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if kind == "model_type" and (known := fields_at(model, field)):
        return f"Expected a mapping, not {_describe(given, field)}. Its fields: {', '.join(known)}."
    expected, _, failure = kind.partition("_")
    if expected in _EXPECTED and failure in ("type", "parsing"):
        return f"Expected {_EXPECTED[expected]}, not {_describe(given, field)}."
    return f"{detail['msg'].replace('Input should', 'This should')}."


def _describe(given: Any, field: FieldPath) -> str:
    if isinstance(given, dict):
        return "a mapping"
    if isinstance(given, list):
        return "a list"
    may_be_secret = not field or field[0] in SECRET_FIELDS or "://" in str(given)
    return "text" if may_be_secret else f"'{str(given)[:80]}'"
