"""Saved plans. The file holds what `plan --json` prints."""

import json
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from reconciler.loader.files import SUFFIXES
from reconciler.model.errors import ReconcilerError
from reconciler.planning.plan import FORMAT_VERSION, Plan


def save(plan: Plan, file: Path, specs: Path) -> None:
    folder, place = specs.resolve(), file.resolve()
    is_found = place.is_relative_to(folder) and not any(
        part.startswith(".") for part in place.relative_to(folder).parts
    )
    if is_found and file.suffix.lower() in SUFFIXES:
        raise ReconcilerError(
            f"{file} would be read as a spec. Save it outside {specs}, or as {file.stem}.plan."
        )
    try:
        file.write_bytes(to_json(plan, indent=2, inf_nan_mode="strings"))
    except OSError as error:
        raise ReconcilerError(f"Cannot write the plan to {file}: {error.strerror}.") from None


def read(file: Path) -> Plan:
    try:
        content = json.loads(file.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise ReconcilerError(f"{file} was saved by a newer release. Make a new plan.")
        return TypeAdapter(Plan).validate_python(content)
    except OSError as error:
        raise ReconcilerError(f"Cannot read the plan {file}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ReconcilerError(
            f"{file} is not a saved plan. Make one with `reconciler plan --out FILE`."
        ) from None
