"""What the names in an expression refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from reconciler.expressions import columns, quoting
from reconciler.expressions.terms import Term
from reconciler.model.errors import BindError


class Scope(Protocol):
    def find(self, parts: Sequence[str]) -> tuple[Term, Sequence[str]]:
        """The value that a dotted name starts with, and the parts that are left."""
        ...


@dataclass
class Table:
    """The columns of a table. It notes which of them are used."""

    schema: pa.Schema
    qualifiers: Sequence[str] = ()
    used: dict[tuple[str, ...], None] = field(default_factory=dict)

    def find(self, parts: Sequence[str]) -> tuple[Term, Sequence[str]]:
        if len(parts) > 1 and parts[0].lower() in self.qualifiers:
            parts = parts[1:]
        if whole := columns.child(self.schema, ".".join(parts)):
            return self.use((whole.name,)), ()
        for size in range(len(parts), 0, -1):
            path = columns.follow(self.schema, parts[:size])
            if path and (size == len(parts) or pa.types.is_map(self._type(path))):
                return self.use(path), parts[size:]
        raise columns.unknown_column(self.schema, ".".join(parts))

    def use(self, path: tuple[str, ...]) -> Term:
        self.used[path] = None
        return Term(quoting.path(path), self._type(path))

    def _type(self, path: tuple[str, ...]) -> pa.DataType:
        return columns.field_at(self.schema, path).type


@dataclass(frozen=True)
class OutsideAggregate:
    """Where a column has no single value."""

    table: Table

    def find(self, parts: Sequence[str]) -> tuple[Term, Sequence[str]]:
        self.table.find(parts)
        raise BindError(f"'{'.'.join(parts)}' must be inside an aggregate, such as sum() or max().")


@dataclass(frozen=True)
class Aliases:
    """The names that a SELECT gave to its results, in lower case, before those of its table."""

    terms: Mapping[str, Term]
    table: Table

    def find(self, parts: Sequence[str]) -> tuple[Term, Sequence[str]]:
        if term := self.terms.get(parts[0].lower()):
            return term, parts[1:]
        return self.table.find(parts)
