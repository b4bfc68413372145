"""Printing. Names and values come from users and their data, so none may steer the terminal."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal

import click

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(("ACTIVE", "SUCCESS", "pass"), "green"),
    **dict.fromkeys(("PENDING", "RUNNING", "CANCELED", "orange"), "yellow"),
    **dict.fromkeys(("ERROR", "FAILED", "red", "error", "no_data"), "red"),
}


def printable(text: str) -> str:
    """One line, with control characters spelt out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def echo(
    text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False
) -> None:
    """Print text of one or more lines. Colour shows only on a terminal."""
    lines = "\n".join(map(printable, text.split("\n")))
    click.secho(lines, fg=colour, bold=bold or None, err=err, reset=bool(colour or bold))


def print_json(value: object) -> None:
    """Print models, dataclasses and plain values as valid JSON: NaN and infinities are strings."""
    from pydantic_core import to_json

    text = to_json(value, indent=2, inf_nan_mode="strings", bytes_mode="hex", ensure_ascii=True)
    click.echo(text.decode())


def cell(value: object) -> str:
    """A value as people like to read it in a table."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if math.isfinite(value) and 1e5 <= abs(value) < 1e15:
            return f"{value:,.0f}"
        case float():
            return f"{value:,.6g}"
        case datetime() if value.tzinfo:
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
        case dict() | list():
            return printable(json.dumps(value, ensure_ascii=False, default=str))
        case _:
            return printable(str(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Aligned columns with numbers to the right, or the sentence `empty` if there is no row.

    Statuses are coloured in a column headed "status" or "state".
    """
    values = list(rows)
    if not values:
        echo(empty)
        return
    columns = [
        _column(heading, [row[position] for row in values])
        for position, heading in enumerate(headings)
    ]
    click.echo("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """One labelled value a line, leaving out those that are None."""
    present = [(f"{label}:", value) for label, value in fields if value is not None]
    width = max((len(label) for label, _ in present), default=0)
    for label, value in present:
        click.echo(f"{click.style(label.ljust(width), bold=True)} {cell(value)}")


def _column(heading: str, values: list[object]) -> list[str]:
    texts = [cell(value) for value in values]
    title = printable(heading).upper()
    width = max(map(_width, [title, *texts]))
    numeric = all(type(value) in (int, float, Decimal, type(None)) for value in values)
    colours = _COLOURS if heading.lower() in ("status", "state") else {}

    def padded(text: str, style: Callable[[str], str]) -> str:
        gap = " " * (width - _width(text))
        return gap + style(text) if numeric else style(text) + gap

    def coloured(text: str) -> str:
        return click.style(text, fg=colours[text]) if text in colours else text

    head = padded(title, lambda text: click.style(text, bold=True))
    return [head, *(padded(text, coloured) for text in texts)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(bool(unicodedata.combining(letter)) for letter in text)
