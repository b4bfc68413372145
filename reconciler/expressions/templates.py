"""The `{{variables}}` of a custom metric. They are replaced by names; nothing is executed."""

import re
from collections.abc import Mapping

from reconciler.expressions.columns import in_backticks
from reconciler.model.errors import BindError, did_you_mean

_VARIABLE = re.compile(r"\{\{([^{}]*)\}\}")
_QUOTED_OR_VARIABLE = re.compile(
    r"""`[^`]*`|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\\."""
    r"|--[^\n]*|/\*.*?(?:\*/|\Z)|\{\{[^{}]*\}\}|\{[%#]",
    re.DOTALL,
)


def render(template: str, variables: Mapping[str, str]) -> str:
    """A name stays one name whatever it holds, with or without the author's own backticks."""

    def value(match: re.Match[str]) -> str:
        name = match[1].strip("-").strip()  # Jinja's {{- and -}} only trim spaces.
        if name not in variables:
            known = ", ".join(f"{{{{{each}}}}}" for each in variables) or "none"
            hint = did_you_mean(name, variables) or f" It can use: {known}."
            raise BindError(f"{match[0]} is not a variable of this metric.{hint}")
        return variables[name]

    def rewrite(span: re.Match[str]) -> str:
        text = span[0]
        if text[0] == "`":
            return _VARIABLE.sub(lambda match: value(match).replace("`", "``"), text)
        if text[0] in "'\"":
            return _VARIABLE.sub(lambda match: re.sub(r"(['\"\\])", r"\\\1", value(match)), text)
        if text[0] != "{":
            return text
        if not (variable := _VARIABLE.fullmatch(text)):
            raise BindError(f"Jinja's '{text}' blocks are not supported, only {{{{variables}}}}.")
        name = value(variable)
        neighbours = template[: span.start()][-1:] + template[span.end() :][:1]
        if re.search(r"\w", neighbours) and re.fullmatch(r"\w+", name):
            return name
        return in_backticks(name)

    return _QUOTED_OR_VARIABLE.sub(rewrite, template)
