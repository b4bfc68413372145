"""Spark SQL text as a syntax tree that says what was written and no more."""

import re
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

_OWN_GRAMMAR = ("CAST", "TRY_CAST", "POSITION", "SUBSTRING", "SUBSTR", "TRIM")
_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)
_TYPE_WORDS = re.compile(
    "boolean|tinyint|byte|smallint|short|int|integer|bigint|long|float|real|double|decimal|dec|"
    "numeric|string|varchar|binary|date|timestamp(_ntz|_ltz)?|array|map|struct|interval|null",
    re.IGNORECASE,
)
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


class _LiteralParser(SparkParser):
    """sqlglot rewrites calls for the sake of other dialects, which loses Spark's meaning.

    Here a call stays a name and its arguments, unless it has a grammar of its own.
    """

    STRICT_CAST = True
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        **{name: SparkParser.FUNCTION_PARSERS[name] for name in _OWN_GRAMMAR},
        "EXTRACT": Parser._parse_extract,
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: SparkParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("CASE", "ANY")
    }


def parse(sql: str) -> exp.Expr:
    """The tree of exactly one expression or statement."""
    if len(sql) > MAX_LENGTH:
        raise BindError(f"The SQL is longer than {MAX_LENGTH:,} characters.")
    dialect = Spark()
    try:
        tokens = _with_suffixes(dialect.tokenize(sql))
        _check_tokens(tokens)
        _forget_foreign_types(tokens)
        trees = [tree for tree in _LiteralParser(dialect=dialect).parse(tokens, sql) if tree]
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
    if node.this == exp.DType.DECIMAL and all(part.name.isdigit() for part in parameters):
        precision, scale, *_ = [*(int(part.name) for part in parameters), 0] * 2
        precision = precision if parameters else 10
        if max(scale, 1) <= precision <= types.MAX_PRECISION:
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


def _forget_foreign_types(tokens: list[Token]) -> None:
    """sqlglot knows every dialect's types. It would read NUMBER as a decimal without places."""
    for token in tokens:
        if token.token_type in SparkParser.TYPE_TOKENS and not _TYPE_WORDS.fullmatch(token.text):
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
    # sqlglot lets some calls go unclosed.
    kinds = [token.token_type for token in tokens]
    if kinds.count(TokenType.L_PAREN) != kinds.count(TokenType.R_PAREN):
        raise BindError("The SQL is not valid: its parentheses do not pair up.")
