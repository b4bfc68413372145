"""Spark SQL text as a syntax tree that says what was written and no more."""

import re
from collections import Counter
from inspect import isfunction
from itertools import zip_longest
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError
from sqlglot.parser import Parser
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import Token, TokenType

from reconciler.expressions import types
from reconciler.model.errors import BindError

MAX_LENGTH = 20_000
MAX_NESTING = 25
# sqlglot backtracks, and counts the nodes that it drops. No sound text of MAX_LENGTH gets here.
_MAX_PARSED_NODES = 30_000

_OWN_GRAMMAR = ("CAST", "TRY_CAST", "POSITION", "SUBSTRING", "SUBSTR", "TRIM")
_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)
_TYPE_WORDS = re.compile(
    "boolean|tinyint|byte|smallint|short|int|integer|bigint|long|float|real|double|decimal|dec|"
    "numeric|string|varchar|binary|date|timestamp(_ntz|_ltz)?|array|map|struct|"
    "interval|null|unknown",
    re.IGNORECASE,
)
_SHORT_UNIT = re.compile(r"\binterval [-+ ]*\d+ *[a-z]{1,2}\b", re.IGNORECASE)
_POSTFIXES = (TokenType.ISNULL, TokenType.NOTNULL)
_SIZED_TYPES = (TokenType.DECIMAL, TokenType.VARCHAR)
_DEFAULT_DECIMAL = (10, 0)
_TYPES = {
    exp.DType.BOOLEAN: types.BOOLEAN,
    exp.DType.TINYINT: types.TINYINT,
    exp.DType.SMALLINT: types.SMALLINT,
    exp.DType.INT: types.INT,
    exp.DType.BIGINT: types.BIGINT,
    exp.DType.FLOAT: types.FLOAT,
    exp.DType.DOUBLE: types.DOUBLE,
    exp.DType.TEXT: types.STRING,
    exp.DType.VARCHAR: types.STRING,
    exp.DType.BINARY: types.BINARY,
    exp.DType.DATE: types.DATE,
    exp.DType.TIMESTAMP: types.TIMESTAMP,
    exp.DType.TIMESTAMPTZ: types.TIMESTAMP,
    exp.DType.TIMESTAMPLTZ: types.TIMESTAMP,
    exp.DType.TIMESTAMPNTZ: types.TIMESTAMP_NTZ,
}


class _QueriesOnly(Spark):
    """Words that begin other statements, such as `show` and `comment`, also name columns."""

    class Tokenizer(Spark.Tokenizer):
        COMMANDS: ClassVar[set[TokenType]] = set()


class _LiteralParser(SparkParser):
    """sqlglot rewrites calls for the sake of other dialects, which loses Spark's meaning.

    Here a call stays a name and its arguments, unless it has a grammar of its own.
    """

    STRICT_CAST = True
    STATEMENT_PARSERS: ClassVar[dict[TokenType, Any]] = {}
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        **{name: SparkParser.FUNCTION_PARSERS[name] for name in _OWN_GRAMMAR},
        "EXTRACT": Parser._parse_extract,
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: SparkParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("CASE", "ANY")
    }
    UNARY_PARSERS: ClassVar[dict[TokenType, Any]] = {
        **SparkParser.UNARY_PARSERS,
        TokenType.PLUS: lambda self: exp.Anonymous(
            this="positive", expressions=[self._parse_unary()]
        ),
    }

    def _parse_types(self, *arguments: bool, **options: bool) -> exp.Expr | None:
        """A plain word is not looked up among other dialects' types."""
        return super()._parse_types(*arguments, **options | {"allow_identifiers": False})


def parse(sql: str) -> exp.Expr:
    """The tree of exactly one expression or statement."""
    if len(sql) > MAX_LENGTH:
        raise BindError(f"The SQL is longer than {MAX_LENGTH:,} characters.")
    if not isfunction(Parser.parse):
        raise BindError("SQL cannot be read with the compiled sqlglot. Uninstall sqlglotc.")
    dialect = _QueriesOnly()
    try:
        tokens = _with_suffixes(dialect.tokenize(sql))
        _check_tokens(tokens)
        _unmark_keywords(tokens)
        parser = _LiteralParser(dialect=dialect, max_nodes=_MAX_PARSED_NODES)
        trees = [tree for tree in parser.parse(tokens, sql) if tree]
    except ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else sql
        raise BindError(f"The SQL is not valid near '{near}'.") from None
    except RecursionError:
        raise BindError("The SQL is nested too deeply.") from None
    except SqlglotError:
        raise BindError("The SQL is not valid. Is a quote or a comment left open?") from None
    trees = [tree for tree in trees if not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        raise BindError("Only one statement is allowed." if trees else "The SQL is empty.")
    return trees[0]


def parse_type(text: str) -> pa.DataType:
    """A type as Spark's DDL names it, such as `bigint` or `array<decimal(9,2)>`."""
    try:
        tree = parse(f"CAST(x AS {text})")
    except BindError:
        tree = None
    if not isinstance(tree, exp.Cast):
        raise BindError(f"'{text}' is not a Spark type.")
    return data_type(tree.to)


def data_type(node: exp.Expr) -> pa.DataType:
    parameters = node.expressions
    if node.this in _TYPES:
        return _TYPES[node.this]
    if node.this == exp.DType.DECIMAL and all(part.name.isdecimal() for part in parameters):
        given = [int(part.name) for part in parameters]
        precision, scale, *surplus = *given, *_DEFAULT_DECIMAL[len(given) :]
        if not surplus and max(scale, 1) <= precision <= types.MAX_PRECISION:
            return pa.decimal128(precision, scale)
    if node.this == exp.DType.ARRAY and len(parameters) == 1:
        return pa.list_(data_type(parameters[0]))
    if node.this == exp.DType.MAP and len(parameters) == 2:
        return pa.map_(*map(data_type, parameters))
    if node.this == exp.DType.STRUCT and all(isinstance(p, exp.ColumnDef) for p in parameters):
        return pa.struct([(part.name, data_type(part.args["kind"])) for part in parameters])
    raise BindError(f"The type {written(node)} is not supported.")


def written(node: exp.Expr) -> str:
    """A node as a short piece of Spark SQL, for a message."""
    text = node.sql(
        "spark", unsupported_level=ErrorLevel.IGNORE, comments=False, normalize_functions=False
    )
    return text if len(text) <= 60 else text[:57] + "..."


def allow_only(node: exp.Expr, *parts: str) -> None:
    """Refuse a clause or a modifier that would otherwise be passed over."""
    if any(value and part not in parts for part, value in node.args.items()):
        raise unsupported(node)


def unsupported(node: exp.Expr) -> BindError:
    return BindError(f"This SQL is not supported: {written(node)}")


def _with_suffixes(tokens: list[Token]) -> list[Token]:
    """sqlglot spells `10L` as a cast, in three tokens at one place. To Spark it is a literal."""
    kept: list[Token] = []
    for token in tokens:
        if not (kept and kept[-1].token_type == TokenType.NUMBER and kept[-1].end == token.end):
            kept.append(token)
        elif token.token_type != TokenType.DCOLON:
            kept[-1].text += token.text
    return kept


def _unmark_keywords(tokens: list[Token]) -> None:
    """Make plain words of what sqlglot takes for keywords, where Spark does not.

    It would read Oracle's NUMBER as a decimal without places, and parse `date(x)` first as a type
    and then as a call, which doubles the work with each level.
    """
    for token, following in zip_longest(tokens, tokens[1:]):
        kind = token.token_type
        is_call = following and following.token_type == TokenType.L_PAREN
        is_type = _TYPE_WORDS.fullmatch(token.text) and (kind in _SIZED_TYPES or not is_call)
        if kind in _POSTFIXES or (kind in SparkParser.TYPE_TOKENS and not is_type):
            token.token_type = TokenType.VAR


def _check_tokens(tokens: list[Token]) -> None:
    depth = 0
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if previous and previous.token_type == token.token_type == TokenType.STRING:
            raise BindError("Spark's releases differ on '' in a string. Write a quote as \\'.")
        depth += (token.token_type in _OPENERS) - (token.token_type in _CLOSERS)
        if depth > MAX_NESTING:
            raise BindError(f"The SQL is nested more than {MAX_NESTING} levels deep.")
        if token.token_type == TokenType.NUMBER and re.search(r"\d[+-]", token.text):
            raise BindError(f"Put spaces around the operator in '{token.text}'.")
    # sqlglot guesses what is missing, and takes the M of INTERVAL 1 M for minutes.
    counts = Counter(token.token_type for token in tokens)
    if counts[TokenType.L_PAREN] != counts[TokenType.R_PAREN]:
        raise BindError("The SQL is not valid: its parentheses do not pair up.")
    if counts[TokenType.WHEN] != counts[TokenType.THEN]:
        raise BindError("The SQL is not valid: each WHEN needs a THEN.")
    if counts[TokenType.INTERVAL] and _SHORT_UNIT.search(" ".join(t.text for t in tokens)):
        raise BindError("Spell out the unit of an INTERVAL, as in INTERVAL 2 HOURS.")
