"""A number and its noun, for messages."""


def counted(number: int, noun: str) -> str:
    """As in `1 row` and `2,500 rows`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
