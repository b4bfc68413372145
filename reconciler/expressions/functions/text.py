"""String functions, LIKE and regular expressions."""

import re
from functools import cache

import pyarrow as pa

from reconciler.expressions import patterns
from reconciler.expressions.casts import cast
from reconciler.expressions.functions.calls import ANY, Call, Function, fill, formula
from reconciler.expressions.growth import MOST_ADDED_BYTES
from reconciler.expressions.quoting import literal
from reconciler.expressions.sandbox import failure
from reconciler.expressions.terms import Term, constant, reusing
from reconciler.expressions.types import BIGINT, BINARY, BOOLEAN, INT, STRING
from reconciler.model.errors import BindError

STRINGS = pa.list_(STRING)
_SPACE, _EMPTY = constant(" ", STRING), constant("", STRING)
_LONGEST_PADDING = 10_000
_TOO_LONG = failure(
    f"An expression may add at most {MOST_ADDED_BYTES:,} bytes to a string. "
    "Nested calls get equal shares of that."
)
_NO_PART_ZERO = failure("split_part() counts from 1, not 0.")
# Java lowers a dotted I to two characters, and a sigma by its place in the word.
_LOWER = (
    "CASE WHEN contains({0}, 'İ') OR contains({0}, 'Σ') THEN lower(regexp_replace("
    r"replace({0}, 'İ', 'i' || chr(775)), '(\pL\pM*)Σ(\PL|$)', '\1ς\2', 'g')) "
    "ELSE lower({0}) END"
)


def _upper(call: Call) -> Term:
    """DuckDB maps one character to one. Java makes 'SS' of 'ß', and more of the kind."""
    expansions = _expanding_letters()
    table = ",".join(f"'{letter}':'{upper}'" for letter, upper in expansions.items())

    def body(text: str) -> str:
        letter = f"lambda __letter: coalesce(MAP {{{table}}}[__letter], upper(__letter))"
        return (
            f"CASE WHEN strlen({text}) = length({text}) THEN upper({text}) "
            f"ELSE array_to_string(list_transform(string_split({text}, ''), {letter}), '') END"
        )

    return Term(reusing(body, call.take(STRING)[0].sql), STRING)


@cache
def _expanding_letters() -> dict[str, str]:
    letters = map(chr, (*range(0x80, 0x2000), *range(0xFB00, 0xFB18)))
    return {letter: letter.upper() for letter in letters if len(letter.upper()) > 1}


def _length(in_characters: str) -> Function:
    def build(call: Call) -> Term:
        (value,) = call.take(ANY)
        if value.type == BINARY:
            return fill("octet_length({0})", INT, value)
        return fill(f"{in_characters}({{0}})", INT, call.convert(value, STRING))

    return build


def _concat(call: Call) -> Term:
    parts = [call.convert(term, STRING) for term in call.at_least(1)]
    joined = " || ".join(f"{{{position}}}" for position in range(len(parts)))
    sizes = [f"strlen({{{position}}})" for position, part in enumerate(parts) if part.value is None]
    if len(sizes) < 2:
        return fill(joined, STRING, *parts)
    return _growing(call, joined, f"{' + '.join(sizes)} - greatest({', '.join(sizes)})", *parts)


def _growing(call: Call, template: str, added_bytes: str, *arguments: Term) -> Term:
    """A function that calls this is listed in `growth`, which counts such calls."""
    guarded = f"CASE WHEN {added_bytes} > {call.growth} THEN {_TOO_LONG} ELSE {template} END"
    return fill(guarded, STRING, *arguments)


def _replace(call: Call) -> Term:
    text, old, new = call.take(STRING, STRING, STRING, defaults=(_EMPTY,))
    template = "replace({0}, {1}, {2})"
    if isinstance(new.value, str) and len(new.value) <= len(str(old.value or "")):
        return fill(template, STRING, text, old, new)
    matches = "(strlen({0}) - strlen(replace({0}, {1}, ''))) // greatest(strlen({1}), 1)"
    return _growing(call, template, f"{matches} * (strlen({{2}}) - strlen({{1}}))", text, old, new)


def _concat_ws(call: Call) -> Term:
    separator, *parts = call.at_least(2)
    lists = (
        cast(term, STRINGS, call.clock).sql
        if pa.types.is_list(term.type)
        else f"[{call.convert(term, STRING).sql}]"
        for term in parts
    )
    joined = Term(f"list_concat({', '.join(lists)})", STRINGS)
    return join(call, joined, call.convert(separator, STRING))


def join(call: Call, strings: Term, separator: Term) -> Term:
    """NULL elements are left out."""
    # DuckDB's own separator must be a constant, so each element brings one and the first is cut.
    joined = "list_aggregate(list_transform({0}, lambda __s: {1} || __s), 'string_agg', '')"
    template = f"substring(coalesce({joined}, ''), length({{1}}) + 1)"
    sizes = "list_transform({0}, lambda __s: strlen(__s))"
    added = f"len({{0}}) * strlen({{1}}) + coalesce(list_sum({sizes}) - list_max({sizes}), 0)"
    return _growing(call, template, added, strings, separator)


def _substring(call: Call) -> Term:
    text, start, length = call.take(STRING, BIGINT, BIGINT, defaults=(constant(2**31 - 1, INT),))
    # Position 0 is position 1. A start before the first character shortens the result.
    first = "CASE WHEN {1} < 0 THEN length({0}) + {1} + 1 WHEN {1} = 0 THEN 1 ELSE {1} END"
    template = (
        f"CASE WHEN {{1}} IS NOT NULL AND {{2}} IS NOT NULL THEN substring({{0}}, "
        f"greatest({first}, 1), greatest({{2}} + least({first} - 1, 0), 0)) END"
    )
    return fill(template, STRING, text, start, length)


def _substring_index(call: Call) -> Term:
    text, delimiter, count = call.take(STRING, STRING, INT)
    mark = call.text_literal(delimiter, "delimiter")
    # Spark also counts the occurrences that overlap, which splitting does not find.
    if any(mark.endswith(mark[:size]) for size in range(1, len(mark))):
        raise BindError(f"The delimiter '{mark}' can overlap itself. Use split_part().")

    def body(whole: str, n: str) -> str:
        parts = f"string_split({whole}, {delimiter.sql})"
        return (
            f"CASE WHEN {whole} IS NULL OR {n} IS NULL THEN NULL "
            f"WHEN {n} = 0 OR {delimiter.sql} = '' THEN '' "
            f"WHEN {n} > 0 THEN array_to_string({parts}[:{n}], {delimiter.sql}) "
            f"ELSE array_to_string({parts}[{n}:], {delimiter.sql}) END"
        )

    return Term(reusing(body, text.sql, count.sql), STRING)


def _trim(side: str) -> Function:
    def build(call: Call) -> Term:
        if len(call.arguments) == 1:
            return fill(f"{side}({{0}}, ' ')", STRING, *call.take(STRING))
        return fill(f"{side}({{1}}, {{0}})", STRING, *call.take(STRING, STRING))

    return build


def _pad(call: Call) -> Term:
    text, width, padding = call.take(STRING, ANY, STRING, defaults=(_SPACE,))
    size = max(call.integer_literal(width, "length"), 0)
    if size > _LONGEST_PADDING:
        raise BindError(f"{call.name}() pads to at most {_LONGEST_PADDING:,} characters.")
    template = (
        f"CASE WHEN {{1}} = '' THEN left({{0}}, {size}) ELSE {call.name}({{0}}, {size}, {{1}}) END"
    )
    return fill(template, STRING, text, padding)


def _sha2(call: Call) -> Term:
    text, bits = call.take(STRING, ANY)
    if call.integer_literal(bits, "length") not in (0, 256):
        raise BindError("sha2() is supported with a length of 256 only.")
    return fill("sha256({0})", STRING, text)


def _like(call: Call) -> Term:
    text, pattern, escape = call.take(STRING, STRING, STRING, defaults=(constant("\\", STRING),))
    wildcards, mark = call.text_literal(pattern, "pattern"), call.text_literal(escape, "escape")
    if len(mark) != 1 or not mark.isascii() or mark.isalpha():
        raise BindError("The escape of LIKE must be one ASCII character, and not a letter.")
    if mark in re.sub(f"{re.escape(mark)}[%_{re.escape(mark)}]", "", wildcards):
        raise BindError(f"In '{wildcards}', {mark} may stand only before %, _ or itself.")
    if call.name == "ilike":
        text, wildcards = fill(_LOWER, STRING, text), wildcards.lower()
    clause = f" ESCAPE {literal(mark)}" if mark in wildcards else ""
    return Term(f"({text.sql} LIKE {literal(wildcards)}{clause})", BOOLEAN)


def _pattern(call: Call, term: Term) -> patterns.Pattern:
    return patterns.translate(call.text_literal(term, "pattern"))


def _repeated_pattern(call: Call, term: Term) -> patterns.Pattern:
    """Java and RE2 move on differently after a match of no characters."""
    pattern = _pattern(call, term)
    is_anchored = pattern.text.startswith("^") and "|" not in str(term.value)
    if pattern.can_match_nothing and not is_anchored:
        raise BindError(f"The pattern of {call.name}() must not match an empty string.")
    return pattern


def _rlike(call: Call) -> Term:
    text, pattern = call.take(STRING, STRING)
    return Term(f"regexp_matches({text.sql}, {literal(_pattern(call, pattern).text)})", BOOLEAN)


def _regexp_extract(call: Call) -> Term:
    text, source, index = call.take(STRING, STRING, ANY, defaults=(constant(1, INT),))
    pattern = _pattern(call, source)
    group = patterns.group_number(call.integer_literal(index, "group"), pattern)
    return Term(f"regexp_extract({text.sql}, {literal(pattern.text)}, {group})", STRING)


def _regexp_replace(call: Call) -> Term:
    text, source, new = call.take(STRING, STRING, STRING)
    pattern = _repeated_pattern(call, source)
    rewrite = patterns.replacement(call.text_literal(new, "replacement"), pattern)
    # DuckDB compiles a pattern once only if it is a constant, so it stays out of the operands.
    regex, target = (
        literal(each).replace("{", "{{").replace("}", "}}") for each in (pattern.text, rewrite)
    )
    template = f"regexp_replace({{0}}, {regex}, {target}, 'g')"
    if len(str(new.value)) <= 1:
        return fill(template, STRING, text)
    # A group is at most as long as its match. Short strings are spared the count of matches.
    size, copies = len(rewrite.encode()), max(str(new.value).count("$") - 1, 0)
    added = (
        f"CASE WHEN strlen({{0}}) * {size} > {call.growth} THEN "
        f"len(regexp_extract_all({{0}}, {regex})) * {size} + strlen({{0}}) * {copies} END"
    )
    return _growing(call, template, added, text)


def _split(call: Call) -> Term:
    text, source = call.take(STRING, STRING)
    pattern = _repeated_pattern(call, source)
    if pattern.line_ends or re.search(r"(?<![\[\\])\^|\\A", str(source.value)):
        raise BindError("The pattern of split() must not hold an anchor such as ^ or $.")
    return Term(f"string_split_regex({text.sql}, {literal(pattern.text)})", STRINGS)


def _get_json_object(call: Call) -> Term:
    text, path = call.take(STRING, STRING)
    steps = call.text_literal(path, "path")
    if not re.fullmatch(r"\$(\.[\w -]+|\[\d+\])+", steps):
        raise BindError("get_json_object() takes a path of names and indexes, such as '$.a[0].b'.")
    quoted = re.sub(r"\.([\w -]+)", r'."\1"', steps)
    return Term(f"TRY(json_extract_string({text.sql}, {literal(quoted)}))", STRING)


FUNCTIONS: dict[str, Function] = {
    "ascii": formula("ascii({0})", INT, STRING),
    "btrim": formula("trim({0}, {1})", STRING, STRING, STRING, defaults=(_SPACE,)),
    "concat": _concat,
    "concat_ws": _concat_ws,
    "contains": formula("contains({0}, {1})", BOOLEAN, STRING, STRING),
    "endswith": formula("ends_with({0}, {1})", BOOLEAN, STRING, STRING),
    "get_json_object": _get_json_object,
    "ilike": _like,
    "instr": formula("instr({0}, {1})", INT, STRING, STRING),
    "left": formula("left({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)", STRING, STRING, INT),
    "length": _length("length"),
    "like": _like,
    "locate": formula("instr({1}, {0})", INT, STRING, STRING),
    "lower": formula(_LOWER, STRING, STRING),
    "lpad": _pad,
    "ltrim": _trim("ltrim"),
    "md5": formula("md5({0})", STRING, STRING),
    "octet_length": _length("strlen"),
    "regexp_extract": _regexp_extract,
    "regexp_replace": _regexp_replace,
    "replace": _replace,
    "right": formula("right({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)", STRING, STRING, INT),
    "rlike": _rlike,
    "rpad": _pad,
    "rtrim": _trim("rtrim"),
    "sha1": formula("sha1({0})", STRING, STRING),
    "sha2": _sha2,
    "split": _split,
    "split_part": formula(
        "CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL "
        f"WHEN {{2}} = 0 THEN {_NO_PART_ZERO} "
        "WHEN {1} = '' THEN CASE WHEN {2} IN (1, -1) THEN {0} ELSE '' END "
        "ELSE split_part({0}, {1}, {2}) END",
        STRING,
        STRING,
        STRING,
        INT,
    ),
    "startswith": formula("starts_with({0}, {1})", BOOLEAN, STRING, STRING),
    "substring": _substring,
    "substring_index": _substring_index,
    "translate": formula("translate({0}, {1}, {2})", STRING, STRING, STRING, STRING),
    "trim": _trim("trim"),
    "upper": _upper,
}
