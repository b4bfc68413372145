"""A bound on the specs as a whole.

Defaults, rule sets, variables and aliases all multiply what was written, so files that are each
within their limits could still fill the memory together.
"""

from reconciler.loader.parsing import CHARACTERS_A_VALUE
from reconciler.model.origins import Origin
from reconciler.model.problems import SpecError

MAX_VALUES_IN_ALL = 2_000_000


class Allowance:
    def __init__(self) -> None:
        self._left = MAX_VALUES_IN_ALL

    def spend(self, value: object, spender: Origin) -> None:
        """A list or mapping costs one for each entry, and text one for each 64 characters."""
        if isinstance(value, str):
            self._left -= len(value) // CHARACTERS_A_VALUE
        elif isinstance(value, (dict, list, tuple)):
            self._left -= len(value)
        if self._left < 0:
            message = (
                "With defaults, rule sets, variables and aliases written out, the specs are over "
                f"the limit of {MAX_VALUES_IN_ALL:,} values."
            )
            raise SpecError([spender.problem(message)])
