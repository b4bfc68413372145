"""How a new or edited rule would have judged the past."""

from dataclasses import dataclass
from typing import Literal

Judged = Literal["window", "commit", "partition", "run"]


@dataclass(frozen=True)
class Tally:
    unit: Judged
    judged: int
    orange: int
    #: With `no_data`, where that counts as red.
    red: int
    errors: int
    #: Those without a baseline yet, or pending.
    undecided: int
    #: The last few that were orange or red.
    latest: tuple[str, ...]


@dataclass(frozen=True)
class Backtest:
    rule: str
    #: None for a new rule.
    before: Tally | None
    after: Tally
    notes: tuple[str, ...] = ()
