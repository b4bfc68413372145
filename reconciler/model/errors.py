"""Errors whose text is written for the user. Interfaces show them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReconcilerError(Exception):
    """The message names the cause, the place and, where there is one, the way out."""


class NotFoundError(ReconcilerError):
    """The monitor, refresh or table that was named does not exist."""


class ConflictError(ReconcilerError):
    """The request is well formed, but the present state does not allow it."""


class BindError(ReconcilerError):
    """A spec does not fit its table. `field` is the path to the culprit within the monitor."""

    def __init__(self, message: str, field: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.field = field


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""
