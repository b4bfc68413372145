"""How much the calls of one expression may lengthen a string.

Nested calls multiply a string's size, so each is measured before it is made.
"""

from sqlglot import exp

MOST_ADDED_BYTES = 1_000_000

_GROWING = ("array_join", "concat", "concat_ws", "regexp_replace", "replace")


def share_of_each_call(tree: exp.Expr) -> int:
    """The limit, divided among the most calls that one string could pass through."""
    depths: dict[int, int] = {}
    # From the leaves up and without recursion, since generated chains are long.
    for node in reversed(list(tree.walk())):
        inner = [depths[id(child)] for child in node.iter_expressions()]
        # One part of a SELECT can take up, by name, what another has made.
        beneath = sum(inner) if isinstance(node, exp.Select | exp.With) else max(inner, default=0)
        depths[id(node)] = beneath + _can_grow(node)
    return MOST_ADDED_BYTES // max(depths[id(tree)], 1)


def _can_grow(node: exp.Expr) -> bool:
    if isinstance(node, exp.DPipe):
        return not isinstance(node.parent, exp.DPipe)  # `a || b || c` is one call.
    return isinstance(node, exp.Anonymous) and node.name.lower() in _GROWING
