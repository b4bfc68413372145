"""The allow-list. A function is here only if tests compare it with what Spark returned."""

from reconciler.expressions.functions import aggregates, choices, containers, numbers, text, times
from reconciler.model.errors import BindError, did_you_mean

AGGREGATES = aggregates.FUNCTIONS
SCALARS = (
    choices.FUNCTIONS | containers.FUNCTIONS | numbers.FUNCTIONS | text.FUNCTIONS | times.FUNCTIONS
)
SYNONYMS = {
    "approx_percentile": "percentile_approx",
    "cardinality": "size",
    "ceiling": "ceil",
    "char_length": "length",
    "character_length": "length",
    "date_diff": "datediff",
    "dateadd": "date_add",
    "datepart": "date_part",
    "dayofmonth": "day",
    "every": "bool_and",
    "ifnull": "nvl",
    "iff": "if",
    "lcase": "lower",
    "len": "length",
    "mean": "avg",
    "now": "current_timestamp",
    "power": "pow",
    "regexp": "rlike",
    "regexp_like": "rlike",
    "signum": "sign",
    "some": "bool_or",
    "std": "stddev_samp",
    "stddev": "stddev_samp",
    "substr": "substring",
    "to_unix_timestamp": "unix_timestamp",
    "ucase": "upper",
    "variance": "var_samp",
}
_UNREPEATABLE = ("rand", "randn", "random", "uuid", "first", "last", "any_value", "collect_list")


def canonical(written: str) -> str:
    name = SYNONYMS.get(written.lower(), written.lower())
    if name in SCALARS or name in AGGREGATES:
        return name
    if name in _UNREPEATABLE:
        raise BindError(f"{name}() is not supported: the same rows could give another result.")
    hint = did_you_mean(name, [*SCALARS, *AGGREGATES, *SYNONYMS])
    raise BindError(f"The function {written}() is not supported.{hint}")
