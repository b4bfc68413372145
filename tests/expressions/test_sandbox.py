"""Users' SQL computes a value from the rows that it is given, and can do nothing else."""

import os
import subprocess
import sys
import tempfile

import pyarrow as pa
import pytest
from pyarrow import parquet

from reconciler.expressions import queries, sandbox, scalar, syntax, templates
from reconciler.expressions.sandbox import EvaluationError
from reconciler.model.errors import BindError

ROWS = pa.record_batch({"n": [1, 2], "s": ["s3cret", "b"]})


def evaluate(sql, rows=ROWS):
    return scalar.bind(sql, rows.schema, "UTC").evaluate(rows).to_pylist()


@pytest.fixture
def folder(tmp_path):
    """Files of ours, which must be as they were when the test ends."""
    (tmp_path / "notes.csv").write_text("a\n1\n")
    parquet.write_table(pa.table(ROWS), tmp_path / "rows.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    yield tmp_path
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "sql",
    [
        "read_text('@/notes.csv')",
        "getenv('HOME')",
        "current_setting('temp_directory')",
        "reflect('java.lang.Math', 'random')",
        "main.abs(n)",
        "n IN (SELECT a FROM read_csv('@/notes.csv'))",
        "SELECT count(*) FROM read_parquet('@/rows.parquet')",
        "SELECT count(*) FROM '@/rows.parquet'",
        "SELECT count(*) FROM parquet.`@/rows.parquet`",
        "SELECT count(*) FROM information_schema.tables",
        "SELECT count(*) FROM {{table}}, other",
        "SELECT max(n) FROM {{table}} UNION SELECT 1",
        "SELECT max(n) INTO other FROM {{table}}",
        "SELECT max(n) FROM {{table}}; COPY source TO '@/out.csv'",
        "n > 0; n > 1",
        "COPY source TO '@/out.csv'",
        "ATTACH '@/other.db'",
        "DELETE FROM {{table}}",
        "LOAD '@/own.duckdb_extension'",
        "SET enable_external_access = true",
    ],
)
@pytest.mark.parametrize("bind", [queries.bind_row, queries.bind_aggregate, queries.bind_select])
def test_only_one_expression_over_the_table_binds(folder, bind, sql, caplog):
    with pytest.raises(BindError):
        bind(sql.replace("@", str(folder)), ROWS.schema, "UTC")
    assert not caplog.records


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_text('@/notes.csv')",
        "FROM '@/rows.parquet'",
        "FROM glob('@/*')",
        "COPY (SELECT 1) TO '@/out.csv'",
        "COPY (SELECT 1) TO '@/notes.csv'",
        "EXPORT DATABASE '@/dump'",
        "ATTACH '@/other.db'",
        "INSTALL '@/own.duckdb_extension'",
        "LOAD '@/own.duckdb_extension'",
    ],
)
def test_the_database_itself_refuses_files_and_extensions(folder, sql):
    with sandbox.connect() as own:
        for box in (own, sandbox.for_this_thread()):
            with pytest.raises(EvaluationError, match="Permission Error"):
                box.execute(sql.replace("@", str(folder)))


def test_the_settings_are_locked():
    safe = {
        "enable_external_access": "false",
        "autoinstall_known_extensions": "false",
        "autoload_known_extensions": "false",
        "python_enable_replacements": "false",
    }
    with sandbox.connect() as own:
        for box in (own, sandbox.for_this_thread()):
            for name in safe:
                with pytest.raises(EvaluationError):
                    box.execute(f"SET {name} = true")
            settings = box.query("SELECT name, value FROM duckdb_settings()").to_pydict()
            assert dict(zip(*settings.values(), strict=True)).items() >= safe.items()


def test_large_work_spills_to_a_private_folder_that_goes_with_the_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with sandbox.connect(memory_limit=8 * 2**20) as box:
        box.execute("CREATE TEMP TABLE many AS SELECT hash(range) AS n FROM range(2_000_000)")
        (spill,) = tmp_path.iterdir()
        assert list(spill.iterdir())
        assert spill.stat().st_mode & 0o077 == 0
    assert not list(tmp_path.iterdir())


def test_the_machines_zone_and_locale_change_nothing():
    program = (
        "import pyarrow as pa; from reconciler.expressions import scalar;"
        "rows = pa.record_batch({'t': pa.array([0], pa.timestamp('us', 'UTC'))});"
        "print(scalar.bind('string(t)', rows.schema, 'Europe/Paris').evaluate(rows)[0])"
    )
    environment = os.environ | {"TZ": "Asia/Tokyo", "LC_ALL": "th_TH.UTF-8"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == "1970-01-01 01:00:00\n"


AWKWARD = ["a'b", 'a"b', "a`b", "a\\", "x); DROP TABLE t; --", "{0}", "{{label_col}}", "a/*", "é b"]


@pytest.mark.parametrize("text", AWKWARD)
def test_names_and_strings_stay_names_and_strings(text):
    rows = pa.record_batch({text: [text], "box": [{text: 1}]})
    variables = {"input_column": text, "label_col": "box"}
    for template in (
        "{{input_column}} = '{{input_column}}'",
        'nullif(`{{ input_column }}`, "{{input_column}}") IS NULL',
        "{{label_col}}.{{input_column}} = 1 AND box['{{input_column}}'] = 1",
    ):
        assert evaluate(templates.render(template, variables), rows) == [True]


@pytest.mark.parametrize(
    "template",
    [
        "{{ 7 * 7 }}",
        "{{ input_column | upper }}",
        "{{ input_column.__class__ }}",
        "'{{ range(3) }}'",
        "{% for c in 'ab' %}n + {% endfor %}0",
        "{% include 'notes.csv' %}",
    ],
)
def test_a_template_runs_no_code(template):
    with pytest.raises(BindError, match=r"not a variable|not supported"):
        templates.render(template, {"input_column": "n"})


def test_a_long_template_with_something_left_open_takes_little_processor_time():
    program = r"""
import resource
from reconciler.expressions.templates import render
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
for text in ("`{{" + " " * 99_000 + "`", "{" * 99_000, "/* " * 33_000, "\\'" * 49_000):
    assert render(text, {}) == text
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", ["comment", "desc", "show", "set", "number", "date", "end", "all"])
def test_a_column_may_be_named_like_a_keyword(name):
    assert evaluate(f"{name} > 1 AND {name} + 1 < 4", pa.record_batch({name: [1, 2]})) == [
        False,
        True,
    ]


@pytest.mark.parametrize("sql", ["int(s)", "date(s)", "to_date(s, 'yyyy')", "int(n * 1e30)"])
def test_a_failure_quotes_no_value(sql):
    with pytest.raises(EvaluationError) as failure:
        evaluate(sql)
    assert str(failure.value).startswith(f"'{sql}' failed.")
    assert not any(value in str(failure.value) for value in ("s3cret", "e+30"))
    assert failure.value.__cause__ is None


def nested(template, depth, core="n"):
    for _ in range(depth):
        core = template.replace("@", core)
    return core


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        (nested("(@)", syntax.MAX_NESTING), [1, 2]),
        (nested("int(@)", syntax.MAX_NESTING), [1, 2]),
        (nested("upper(@)", 10, "s"), ["S3CRET", "B"]),
        (nested("(@ AND n + 1 > 2 OR n * 2 > 9)", 3, "n > 0"), [False, True]),
        ("n + 0".ljust(syntax.MAX_LENGTH), [1, 2]),
        (" OR ".join(f"n = {n}" for n in range(2, 700)), [False, True]),
        (f"n IN ({','.join(map(str, range(2, 2000)))})", [False, True]),
        (" + ".join("n" * 100), [100, 200]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_sql_within_the_limits_runs(sql, values):
    assert evaluate(sql) == values


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("n + 0".ljust(syntax.MAX_LENGTH + 1), "longer than 20,000"),
        (nested("(@)", syntax.MAX_NESTING + 1), "more than 25 levels"),
        (nested("CASE WHEN true THEN @ END", syntax.MAX_NESTING + 1), "more than 25 levels"),
        ("+".join("n" * 5000), "too many operators"),
        ("NOT " * 4000 + "true", "nested too deeply|not valid"),
        (nested("nullif(@, 1)", 24), "too complex"),
        (nested("decimal(1, @)", 24), "not valid"),
        ("lpad(s, 2000000000)", "at most 10,000"),
        ("CAST(n AS decimal(5, 2, 1))", "not supported"),
    ],
    ids=lambda value: value[:20],
)
def test_sql_past_a_limit_is_refused(sql, reason):
    with pytest.raises(BindError, match=reason):
        evaluate(sql)


@pytest.mark.parametrize(
    "step",
    [
        f"replace(@, 'b', '{'b' * 200}')",
        f"regexp_replace(@, 'b{{1}}', '{'b' * 200}')",
        f"regexp_replace(@, '(.+)', '{'$1' * 200}')",
        f"array_join(split(@, 'b'), '{'b' * 200}')",
    ],
    ids=["replace", "regexp_replace", "groups", "array_join"],
)
def test_a_string_cannot_grow_without_bound(step):
    twice = step.replace("@", step.replace("@", "s"))

    assert evaluate(f"length({twice})")[1] == 40_000
    with pytest.raises(EvaluationError, match="at most 1,000,000 bytes"):
        evaluate(step.replace("@", twice))


PADDED = f"replace(lpad('', 4000, 'a'), 'a', '{'a' * 50}')"  # 200,000 bytes


@pytest.mark.parametrize(
    "step",
    [
        f"concat(@, {PADDED})",
        f"(@ || {PADDED})",
        f"CONCAT_WS('', @, {PADDED})",
        f"replace(@, 'b', concat('b', {PADDED}))",
    ],
    ids=["concat", "pipes", "concat_ws", "replace"],
)
def test_nested_calls_share_the_limit_on_growth(step):
    def nested(levels):
        return step.replace("@", nested(levels - 1)) if levels else "s"

    assert evaluate(f"length({nested(2)})")[1] == 400_001
    with pytest.raises(EvaluationError, match="at most 1,000,000 bytes"):
        evaluate(f"length({nested(6)})")


def test_the_steps_of_a_select_share_the_limit_on_growth():
    def longest(steps):
        first = f"WITH t0 AS (SELECT s, {PADDED} AS more FROM {{{{table}}}})"
        rest = "".join(f", t{n + 1} AS (SELECT s || more s, more FROM t{n})" for n in range(steps))
        sql = f"{first}{rest} SELECT max(length(s)) FROM t{steps}"
        with sandbox.connect() as box:
            box.register(queries.SOURCE, ROWS.schema, [ROWS])
            return box.query(queries.bind_select(sql, ROWS.schema, "UTC").sql)[0][0].as_py()

    assert longest(2) == 400_006
    with pytest.raises(EvaluationError, match="at most 1,000,000 bytes"):
        longest(6)


def test_calls_side_by_side_do_not_share_the_limit_on_growth():
    assert evaluate(" + ".join([f"length(s || {PADDED})"] * 6))[1] == 1_200_006


def test_a_long_string_may_be_edited_but_not_doubled():
    rows = pa.record_batch({"s": ["a" * 2_000_000 + "b"]})

    edited = "length(regexp_replace(replace(s, 'b', 'cc'), 'c', 'dd') || '!')"
    assert evaluate(edited, rows) == [2_000_005]
    for doubled in ("s || s", "concat_ws('', s, s)"):
        with pytest.raises(EvaluationError, match="at most 1,000,000 bytes"):
            evaluate(doubled, rows)
