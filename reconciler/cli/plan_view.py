"""A plan as text for a terminal, and as Markdown for a pull request."""

import json
import re
from collections import Counter
from collections.abc import Iterator

import click

from reconciler.cli.output import printable
from reconciler.model.backtests import Tally
from reconciler.model.plurals import counted
from reconciler.planning.plan import Action, Change, FieldChange, Plan, Scan

# GitHub refuses a comment of more than 65,536 characters.
MARKDOWN_LIMIT = 60_000

_STYLES = {
    Action.CREATE: ("+", "green", "created"),
    Action.UPDATE: ("~", "yellow", "updated"),
    Action.REPLACE: ("-/+", "magenta", "replaced"),
    Action.MOVE: ("->", "cyan", "moved"),
    Action.DELETE: ("-", "red", "deleted"),
}
_COLOURS = {symbol: colour for symbol, colour, _ in _STYLES.values()}
_NO_CHANGES = "No changes. The monitors match the specs."

#: A symbol, which may be empty, its indent, and the text after it.
Line = tuple[str, int, str]


def as_text(plan: Plan) -> str:
    """With colours, which `click.echo` leaves out unless it writes to a terminal."""
    blocks = ["\n".join(map(_coloured, _lines(change))) for change in plan.all_changes]
    if plan.problems:
        blocks.append(
            "\n".join(
                f"{click.style(f'{problem.severity.capitalize()}:', fg='yellow')} {problem}"
                for problem in plan.problems
            )
        )
    return "\n\n".join([*blocks, click.style(printable(_summary(plan)), bold=True)])


def as_markdown(plan: Plan) -> str:
    """All that users wrote stands in code blocks, where it can neither format nor mention."""
    parts = ["### Reconciler plan", f"**{_totals(plan)}**"]
    if plan.target:
        parts.append(_fenced(f"target: {printable(plan.target)}", "text"))
    problems = [f"{problem.severity.capitalize()}: {problem}" for problem in plan.problems]
    # Deletes come first, so that they are never among what is left out.
    changes = sorted(plan.all_changes, key=lambda change: change.action is not Action.DELETE)
    blocks = ["\n".join(map(_as_diff, _lines(change))) for change in changes]
    if problems:
        parts.append(_fenced("\n".join(_fitting(problems, MARKDOWN_LIMIT // 6)), "text"))
    if blocks:
        parts.append(_fenced("\n\n".join(_fitting(blocks, MARKDOWN_LIMIT * 5 // 6)), "diff"))
    return "\n\n".join(parts)


def applied(plan: Plan) -> str:
    counts = Counter(change.action for change in plan.all_changes)
    done = [f"{counts[action]} {past}" for action, (*_, past) in _STYLES.items() if counts[action]]
    return f"Applied: {', '.join(done)}."


def _summary(plan: Plan) -> str:
    return f"{_totals(plan)} Target: {plan.target}." if plan.target else _totals(plan)


def _totals(plan: Plan) -> str:
    if not plan.has_changes:
        return _NO_CHANGES
    counts = Counter(change.action for change in plan.all_changes)
    return f"Plan: {', '.join(f'{counts[action]} to {action}' for action in Action)}."


def _lines(change: Change) -> Iterator[Line]:
    symbol, _, past = _STYLES[change.action]
    subject = f"{change.kind} {change.name}".strip()
    yield symbol, 0, f"{subject} will be {past}" + (f"  ({change.file})" if change.file else "")
    yield "", 4, f"# {change.reason}"
    yield from map(_field_line, change.fields)
    if change.scan:
        yield "", 4, f"# The next refresh will scan {_amount(change.scan)}."
    yield from (("", 4, f"# {note}") for note in change.notes)
    for backtest in change.backtests:
        yield "", 4, f"Backtest of {backtest.rule}:"
        if backtest.before:
            yield "", 6, f"before: {_record(backtest.before)}"
        yield "", 6, f"after:  {_record(backtest.after)}"
        yield from (("", 6, f"# {note}") for note in backtest.notes)


def _record(tally: Tally) -> str:
    if not tally.judged:
        return f"no {tally.unit} to judge in this period"
    counts = [f"{tally.red:,} red", f"{tally.orange:,} orange"]
    rare = {"in error": tally.errors, "undecided": tally.undecided}
    counts += (f"{count:,} {outcome}" for outcome, count in rare.items() if count)
    latest = f" (latest: {', '.join(tally.latest)})" if tally.latest else ""
    return f"{', '.join(counts)} of {counted(tally.judged, tally.unit)}{latest}"


def _field_line(field: FieldChange) -> Line:
    old, new = (json.dumps(value, ensure_ascii=False) for value in (field.old, field.new))
    remark = "  # recomputes metrics" if field.forces_replace else ""
    if field.old is None:
        return "+", 4, f"{field.field} = {new}{remark}"
    if field.new is None:
        return "-", 4, f"{field.field} = {old}{remark}"
    return "~", 4, f"{field.field} = {old} -> {new}{'  # a secret changed' * (old == new)}{remark}"


def _amount(scan: Scan) -> str:
    power = min((len(str(scan.bytes)) - 1) // 3, 5)
    size = f"{scan.bytes / 1000**power:.1f} {' kMGTP'[power]}B" if power else f"{scan.bytes} bytes"
    return f"{counted(scan.files, 'file')}, {size}"


def _coloured(line: Line) -> str:
    symbol, indent, text = line
    if not symbol:
        return " " * indent + click.style(printable(text), dim=text.startswith("#"))
    words = printable(text) if indent else click.style(printable(text), bold=True)
    return f"{' ' * indent}{click.style(symbol, fg=_COLOURS[symbol])} {words}"


def _as_diff(line: Line) -> str:
    """Highlighters go by the first character, and know `!` for a change."""
    symbol, indent, text = line
    first = symbol if symbol in ("+", "-") else "!" if symbol else " "
    return f"{first} {' ' * indent}{printable(text)}"


def _fitting(blocks: list[str], room: int) -> Iterator[str]:
    for position, block in enumerate(blocks):
        room -= len(block) + 2
        if room < 0:
            yield f"# {len(blocks) - position:,} more are left out. Run `reconciler plan` for all."
            return
        yield block


def _fenced(text: str, language: str) -> str:
    # No line is made of backticks alone, but a lenient renderer would close at any such run.
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"
