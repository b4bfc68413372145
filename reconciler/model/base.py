"""What all spec models share. Files deliver every scalar as text; the models give it its type."""

import re
from enum import StrEnum
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints

from reconciler.model.errors import did_you_mean

T = TypeVar("T")

_NAME = re.compile(r"\w[\w.-]{0,127}")
_WORDS_AND_COMMAS = re.compile(r"[\w .-]+(,[\w .-]*)+")


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,  # The input may be a secret.
    )

    def canonical(self) -> dict[str, Any]:
        """JSON values that are equal for equal specs, and that validate back into this one."""
        return self.model_dump(mode="json")


class LenientEnum(StrEnum):
    """Takes its values in any case, with spaces or hyphens for underscores."""

    @classmethod
    def prefixes(cls) -> tuple[str, ...]:
        """What Databricks puts in front of the values, in lower case."""
        return ()

    @classmethod
    def parse(cls, text: object) -> Self:
        word = re.sub(r"[\s-]+", "_", str(text).strip().lower())
        for prefix in cls.prefixes():
            word = word.removeprefix(prefix)
        for member in cls:
            if word == member.lower():
                return member
        hint = did_you_mean(word, cls)
        raise ValueError(f"'{text}' is not one of {', '.join(cls)}.{hint}")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return BeforeValidator(cls.parse).__get_pydantic_core_schema__(source, handler)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        spellings = [prefix + member for prefix in cls.prefixes() for member in cls]
        return {"type": "string", "enum": [*map(str, cls), *map(str.upper, spellings)]}


class _OneOrMany:
    """Lets a single value, or nothing, stand where a list is due."""

    @staticmethod
    def _as_list(value: object) -> object:
        if value is None:
            return ()
        if isinstance(value, str) and _WORDS_AND_COMMAS.fullmatch(value):
            raise ValueError(
                f"Write several values as a list, [{value}], or one with a comma as ['{value}']."
            )
        return value if isinstance(value, list | tuple) else (value,)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return BeforeValidator(self._as_list).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        array = handler(schema)
        return {"anyOf": [array, array["items"]]}


def check_name(name: str) -> str:
    """Names end up in paths, URLs and shell commands, so they hold nothing that needs quoting."""
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"'{name}' cannot be a name. Use up to 128 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


def without_repeats(items: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


Many = Annotated[tuple[T, ...], _OneOrMany()]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[Text, AfterValidator(check_name)]
Texts = Annotated[Many[Text], AfterValidator(without_repeats)]
