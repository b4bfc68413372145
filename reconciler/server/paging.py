"""Long lists, a page at a time. The parameters have the names that Databricks gives them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query

from reconciler.model.errors import ReconcilerError

T = TypeVar("T")

DEFAULT_SIZE = 100
MAX_SIZE = 1000


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    #: None on the last page.
    next_page_token: str | None


class Pager:
    def __init__(
        self,
        page_size: Annotated[
            int, Query(ge=0, description=f"More than {MAX_SIZE} counts as {MAX_SIZE}.")
        ] = DEFAULT_SIZE,
        page_token: Annotated[str, Query(description="The last page's next_page_token.")] = "",
    ) -> None:
        self._size = min(page_size or DEFAULT_SIZE, MAX_SIZE)
        self._token = page_token
        #: How many to fetch: one more than fits tells whether another page follows.
        self.limit = self._size + 1

    @property
    def number(self) -> int | None:
        """The token, where it is an id or a position."""
        if self._token and not (self._token.isdecimal() and len(self._token) < 19):
            raise ReconcilerError("page_token: Pass the next_page_token of the page before.")
        return int(self._token) if self._token else None

    def page(self, fetched: Sequence[T], key: Callable[[T], object]) -> Page[T]:
        """Of items that were fetched from the token on. The next token is the last one's key."""
        items = list(fetched[: self._size])
        return Page(items, str(key(items[-1])) if len(fetched) > self._size else None)

    def by_name(self, everything: Sequence[T], name: Callable[[T], str]) -> Page[T]:
        """Of items in order of name."""
        return self.page([each for each in everything if name(each) > self._token], name)

    def by_position(self, fetch: Callable[[int, int], Sequence[T]]) -> Page[T]:
        """`fetch` gets an offset and a limit."""
        offset = self.number or 0
        return self.page(fetch(offset, self.limit), lambda _: offset + self._size)

    def of_all(self, everything: Sequence[T]) -> Page[T]:
        return self.by_position(lambda offset, limit: everything[offset : offset + limit])


Paging = Annotated[Pager, Depends()]
