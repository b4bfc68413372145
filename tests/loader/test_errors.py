import pickle

import pytest

from reconciler.model.problems import SpecError
from tests.loader.specs import ORDERS, errors, loaded, valid


def test_all_errors_come_at_once_with_file_line_field_and_suggestion(tmp_path):
    files = {
        "a.yaml": """
            channels:
              oncall: {url: "json://h"}
            rule_sets:
              basics: [{metric: row_count, expect: "> 0"}]
            monitors:
              orders:
                table_name: main.sales.orders
                time_series:
                  timestamp_column: at
                  granularities:
                    - 1 day
                    - 1 dya
                retries: many
                rule_sets: basic
                rules:
                  - {metric: null_count, colunm: id}
                notifications:
                  on_alert: {channels: [oncal]}
            """,
        "sub/b.yaml": "monitor: {}",
    }
    assert errors(tmp_path, files) == [
        "sub/b.yaml:1: monitor: Unknown key. Did you mean 'monitors'?",
        "a.yaml:7: monitors.orders.table_name: There is no catalog 'main'. Declare it under "
        "'catalogs'. For a folder of that name, write ./main.sales.orders.",
        "a.yaml:9: monitors.orders.time_series.timestamp_column: Unknown field. "
        "Did you mean 'timestamp_col'?",
        "a.yaml:12: monitors.orders.time_series.granularities[1]: 'dya' is not a unit of time. "
        "Did you mean 'day'?",
        "a.yaml:13: monitors.orders.retries: Expected a whole number, not 'many'.",
        "a.yaml:14: monitors.orders.rule_sets: There is no rule set 'basic'. "
        "Did you mean 'basics'?",
        "a.yaml:16: monitors.orders.rules[0].colunm: Unknown field. Did you mean 'column'?",
        "a.yaml:18: monitors.orders.notifications.on_alert.channels[0]: There is no channel "
        "'oncal'. Did you mean 'oncall'?",
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("rule_set: basics", "Did you mean 'rule_sets'"),
        ("rule_sets: [{metric: row_count}]", "names of rule sets"),
        ("rule_sets: [a, [b]]", "names of rule sets"),
        ("owner: sales, east", "comma ends a value"),
        ("owner: ''", "has no value"),
        ("columns: [a]", "Expected a mapping, not a list"),
        ("schedule: '0 0 12 * * ?'", "quartz_cron_expression"),
        ("schedule: {timezone_id: PST}", "quartz_cron_expression: This field is required"),
        ("rules: {metric: null_count, column: a, notify: pager}", "no channel 'pager'"),
        ("rules: {metric: missing_references, column: a, references: x.y.z}", "no catalog 'x'"),
        ("output_schema_name: t/metrics", "inside the monitored table"),
    ],
)
def test_a_faulty_field_says_what_is_wrong(tmp_path, fields, expected):
    found = errors(tmp_path, f"monitors:\n  a: {{table_name: t, snapshot: {{}}, {fields}}}")
    assert expected in "\n".join(found)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("a: {table_name: u}", "'a' is already declared in a.yaml:2"),
        ("A: {table_name: u}", "differs only in case"),
        ("b: {table_name: c.s.t}", "Monitor 'a' (a.yaml:2) is on the same table"),
        ("b: {table_name: ./lake//s/t/}", "Monitor 'a' (a.yaml:2) is on the same table"),
        ("b: {table_name: c.other.t}", "Monitor 'a' (a.yaml:2) writes the same metric tables"),
    ],
)
def test_monitors_that_clash_are_both_left_out_and_both_files_named(tmp_path, second, expected):
    files = {
        "a.yaml": "monitors:\n  a: {table_name: lake/s/t}",
        "b.yaml": f"monitors:\n  {second}",
        "c.yaml": "catalogs: {c: {location: lake}}\n"
        "defaults: {snapshot: {}, output_schema_name: c.out}",
    }
    desired = loaded(tmp_path, files)
    (error,) = map(str, desired.errors)
    assert expected in error
    assert "a.yaml:2" in error
    assert "b.yaml:2" in error
    assert not desired.monitors


def test_a_fault_in_something_shared_is_reported_once_where_it_is(tmp_path):
    files = {
        "monitors.yaml": """
            monitors:
              a: {table_name: a}
              b: {table_name: b}
              c: {table_name: c, timeout: 1h, rule_sets: basics}
              d: {table_name: main.s.d, timeout: 1h}
              e: {table_name: e, timeout: 1h, notifications: {on_alert: {channels: pager}}}
              fine: {table_name: f, timeout: 1h}
            """,
        "shared.yaml": """
            defaults: {snapshot: {}, timeout: soon}
            rule_sets: {basics: [{metric: row_count, expcet: "> 0"}]}
            catalogs: {main: {locaton: x}}
            channels: {pager: {}}
            """,
    }
    desired = loaded(tmp_path, files)
    assert [(error.file, error.line, error.field) for error in desired.errors] == [
        ("shared.yaml", 1, "defaults.timeout"),
        ("shared.yaml", 2, "rule_sets.basics[0].expcet"),
        ("shared.yaml", 3, "catalogs.main.locaton"),
        ("shared.yaml", 4, "channels.pager.url"),
    ]
    assert list(desired.monitors) == ["fine"]


@pytest.mark.parametrize(
    "text",
    [
        "channels: {a: {url: hunter2}}",
        "channels: {a: {url: [hunter2]}}",
        "channels: {a: {url: json://h/a,hunter2}}",
        "channels: {a: {url: 'json://h/${hunter2}'}}",
        "channels: {a: {url: 'json://h/hunter2}}",
        "channels: {a: {url: *hunter2}}",
        "channels: {a: {url: !hunter2 x}}",
        "channels: ['json://hunter2']",
        "catalogs: {a: {storage_options: hunter2}}",
        "catalogs: {a: {location: x, storage_options: {KEY: a,hunter2}}}",
        "catalogs: {a: {location: 's3://key:hunter2@lake'}}",
        "catalogs: {a: {unity: hunter2}}",
        "notifications: {on_spec_error: {channels: 'slack://hunter2'}}",
        "notifications: {on_spec_error: 'slack://hunter2'}",
    ],
)
def test_errors_never_quote_a_secret(tmp_path, text):
    (error,) = errors(tmp_path, text)
    assert "hunter2" not in error


def test_errors_carry_no_control_codes_and_cross_processes(tmp_path):
    with pytest.raises(SpecError) as raised:
        valid(tmp_path, '"\\e[2J\\nError": 1')
    assert str(raised.value).splitlines()[1].startswith("  a.yaml:1: \\x1b[2J\\nError: Unknown key")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def fed_by(desired):
    return {key: origin.fed_by for key, origin in desired.origins.items()}


@pytest.mark.parametrize("broken", ["defaults: [", "", "default: {owner: sales}"])
def test_what_a_broken_file_used_to_feed_is_doubtful(tmp_path, broken):
    files = {
        "team/defaults.yaml": "defaults: {owner: sales}",
        "orders.yaml": ORDERS + "channels: {pager: 'json://h'}",
    }
    before = fed_by(valid(tmp_path, files))
    after = loaded(
        tmp_path, {"team/defaults.yaml": broken, "new.yaml": ORDERS.replace("orders", "new")}
    )
    assert after.monitors["orders"].owner is None
    trusted = after.without_doubtful(before)
    assert (list(trusted.monitors), list(trusted.channels)) == ([], ["pager"])


def test_a_broken_override_of_a_catalog_holds_its_monitors(tmp_path):
    files = {
        "a.yaml": """
            targets: {prod: {}}
            variables: {lake: dev}
            catalogs: {main: {location: "${var.lake}"}}
            monitors:
              inside: {table_name: main.s.t, snapshot: {}}
              outside: {table_name: /t, snapshot: {}}
            """,
        "prod.yaml": "targets: {prod: {variables: {lake: s3://prod}}}",
    }
    before = fed_by(valid(tmp_path, files, "prod"))
    trusted = loaded(tmp_path, {"prod.yaml": "{"}, "prod").without_doubtful(before)
    assert (list(trusted.monitors), list(trusted.catalogs)) == (["outside"], [])


def test_a_broken_file_that_fed_nothing_holds_nothing(tmp_path):
    before = fed_by(valid(tmp_path, {"a.yaml": ORDERS, "b.yaml": ORDERS.replace("orders", "b")}))
    after = loaded(tmp_path, {"b.yaml": "{", "c.yaml": ORDERS.replace("orders", "c")})
    assert list(after.without_doubtful(before).monitors) == ["c", "orders"]
