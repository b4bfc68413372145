import pytest

from tests.loader.specs import errors, loaded, valid

ENVIRONMENTS = """
    variables: {lake: s3://prod, table: "${var.lake}/orders"}
    targets:
      dev:
        variables: {lake: ../lake}
        monitors:
          orders: {paused: true, schedule: null, time_series: {lookback: 1 day}}
      prod:
    monitors:
      orders:
        table_name: ${var.table}
        time_series: {timestamp_col: at, granularities: [1 day]}
        schedule: {quartz_cron_expression: 0 0 12 * * ?}
    """


def test_a_target_overrides_single_fields(tmp_path):
    prod = valid(tmp_path, ENVIRONMENTS, "prod").monitors["orders"]
    dev = valid(tmp_path, ENVIRONMENTS, "dev").monitors["orders"]
    assert (prod.table_name, prod.paused, bool(prod.schedule)) == ("s3://prod/orders", False, True)
    assert (dev.table_name, dev.paused, dev.schedule) == ("../lake/orders", True, None)
    assert (dev.time_series.timestamp_col, dev.time_series.lookback.days) == ("at", 1)


def test_a_targets_defaults_choose_the_kind_of_profile(tmp_path):
    text = """
        defaults: {time_series: {timestamp_col: at, granularities: 1 day}}
        monitors: {a: {table_name: t}}
        targets: {dev: {defaults: {snapshot: {}}}, prod: {defaults: {owner: me}}}
    """
    dev, prod = (valid(tmp_path, text, target).monitors["a"] for target in ("dev", "prod"))
    assert (bool(dev.snapshot), bool(dev.time_series)) == (True, False)
    assert (bool(prod.snapshot), bool(prod.time_series)) == (False, True)


def test_an_option_beats_the_environment_which_beats_the_target(tmp_path, monkeypatch):
    def table(**variables):
        return valid(tmp_path, ENVIRONMENTS, "dev", **variables).monitors["orders"].table_name

    monkeypatch.setenv("RECONCILER_VAR_unrelated", "x")
    monkeypatch.setenv("RECONCILER_VAR_LAKE", "/capitals")
    assert table() == "/capitals/orders"
    monkeypatch.setenv("RECONCILER_VAR_lake", "/environment")
    assert table() == "/environment/orders"
    assert table(lake="/option") == "/option/orders"


def test_a_misspelt_target_variable_or_override_is_an_error(tmp_path):
    desired = loaded(tmp_path, ENVIRONMENTS, "prd")
    assert "Did you mean 'prod'" in desired.errors[0].message
    assert not desired.monitors
    assert "Did you mean 'lake'" in errors(tmp_path, ENVIRONMENTS, lak="x")[0]
    misspelt = ENVIRONMENTS.replace("orders: {paused", "ordres: {paused")
    assert errors(tmp_path, misspelt, "dev") == [
        "a.yaml:6: targets.dev.monitors.ordres: There is no monitor 'ordres' to override. "
        "Did you mean 'orders'?"
    ]


def owned_by(text, variables="{}"):
    monitor = f"{{table_name: t, snapshot: {{}}, owner: '{text}'}}"
    return f"variables: {variables}\nmonitors: {{a: {monitor}}}"


CHAIN = {f"v{n}": f"${{var.v{n + 1}}}" for n in range(500)}


@pytest.mark.parametrize(
    ("text", "variables", "expected"),
    [
        ("${var.teem}", "{team: x}", "Did you mean 'team'"),
        ("${team}", "{team: x}", "Did you mean ${var.team}"),
        ("${var.team", "{team: x}", "neither"),
        ("${var.team}", "{team: {description: Who}}", "Pass --var team=VALUE"),
        ("${var.a}", "{a: '${var.b}', b: '${var.a}'}", "circle: a -> b -> a"),
        ("of ${var.a}", "{a: [x]}", "must stand alone"),
        ("${env:TEAM}", "{}", "is for secrets"),
        ("${var.a}", "{a: '${env:TEAM}'}", "is for secrets"),
        ("${workspace.host}", "{}", "Only Databricks"),
        pytest.param("${var.v0}", CHAIN, "limit of 10 levels", id="chain"),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_one_error(tmp_path, text, variables, expected):
    (error,) = errors(tmp_path, owned_by(text, variables))
    assert error.startswith("a.yaml:2: monitors.a.owner: ")
    assert expected in error


def test_variables_hold_lists_and_leave_secrets_and_rule_placeholders_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "hunter2")
    desired = valid(
        tmp_path,
        """
        variables: {hook: "${env:HOOK}", slices: [a, b], team: {name: sales}}
        channels: {pager: {url: "json://h/${var.hook}"}}
        monitors:
          a:
            table_name: t
            owner: $${var.team} is ${var.team.name}
            slicing_exprs: ${var.slices}
            rules:
              - metric: custom_sql
                sql: select count(*) from ${table}
                partition: dt=${yyyymmdd}
                expect: "> 0"
        """,
    )
    spec = desired.monitors["a"]
    assert desired.channels["pager"].url == "json://h/${env:HOOK}"
    assert (spec.owner, spec.slicing_exprs) == ("${var.team} is sales", ("a", "b"))
    assert spec.rules[0].sql == "select count(*) from ${table}"


def test_defaults_fill_gaps_and_notifications_merge_event_by_event(tmp_path):
    monitors = valid(
        tmp_path,
        """
        channels: {pager: "json://h"}
        defaults:
          owner: platform
          time_series: {granularities: 1 day}
          notifications: {on_failure: {channels: pager}, on_alert: {channels: pager}}
        monitors:
          a:
            table_name: a
            time_series: {timestamp_col: at}
            notifications: {on_alert: {email_addresses: a@example.com}}
          b: {table_name: b, snapshot: {}, owner: null, notifications: {on_alert: null}}
        """,
    ).monitors
    a, b = monitors["a"], monitors["b"]
    assert (a.owner, str(a.time_series.granularities[0])) == ("platform", "1 day")
    assert a.notifications.on_failure.channels == ("pager",)
    assert a.notifications.on_alert.channels == ()
    assert (b.owner, b.time_series, bool(b.notifications.on_alert)) == (None, None, False)


def test_rule_sets_are_expanded_and_their_rules_keep_their_lines(tmp_path):
    desired = valid(
        tmp_path,
        {
            "sets.yaml": """
                rule_sets:
                  basics:
                    - {metric: row_count, expect: "> 0"}
                    - metric: null_count
                      column: id
                """,
            "a.yaml": """
                monitors:
                  a: {table_name: t, rule_sets: [basics, basics], rules: {metric: schema}}
                """,
        },
    )
    assert [rule.name for rule in desired.monitors["a"].rules] == [
        "schema",
        "row_count",
        "null_count_id",
    ]
    origin = desired.origins["monitor", "a"]
    assert origin.place_of(("rules", 0, "metric")) == ("a.yaml", 2)
    assert origin.place_of(("rules", 2, "column")) == ("sets.yaml", 5)
    assert origin.fed_by == {"sets.yaml"}


BUNDLE = {
    "databricks.yml": """
        bundle: {name: fraud}
        include: [resources/*.yml]
        variables:
          catalog: {description: Where the tables are, default: staging}
          warehouse: {lookup: {warehouse: Shared}}
        targets:
          dev:
            default: true
            mode: development
            workspace: {host: "https://example.com"}
          prod:
            variables: {catalog: {default: live}}
            resources:
              quality_monitors:
                scores: {inference_log: {granularities: ["1 week"]}}
        """,
    "resources/scores.yml": """
        resources:
          jobs:
            train: {name: "${workspace.current_user.userName}"}
          quality_monitors:
            scores:
              table_name: ${var.catalog}.${bundle.name}.scores_${bundle.target}
              output_schema_name: ${var.catalog}.monitoring
              assets_dir: /Users/${workspace.current_user.userName}/monitors
              warehouse_id: ${var.warehouse}
              lifecycle: {prevent_destroy: true}
              inference_log:
                problem_type: PROBLEM_TYPE_CLASSIFICATION
                timestamp_col: at
                granularities: ["1 day"]
                model_id_col: release
                prediction_col: verdict
              custom_metrics:
                - type: CUSTOM_METRIC_TYPE_AGGREGATE
                  name: n
                  input_columns: [":table"]
                  definition: count({{prediction_col}})
                  output_data_type: {"name": "output", "type": "long", "nullable": true}
              schedule:
                quartz_cron_expression: 0 15 5 ? * MON-FRI
                timezone_id: PST
                pause_status: UNPAUSED
              notifications:
                on_failure: {email_addresses: [oncall@example.com]}
                on_new_classification_tag_detected: {email_addresses: [a@example.com]}
        """,
    "catalogs.yml": "catalogs: {staging: {location: s3://staging}, live: {location: s3://live}}",
}


def test_a_databricks_bundle_loads_and_says_once_what_was_passed_over(tmp_path):
    dev, prod = valid(tmp_path, BUNDLE), valid(tmp_path, BUNDLE, "prod")
    assert (dev.target, dev.monitors["scores"].table_name) == ("dev", "staging.fraud.scores_dev")
    spec = prod.monitors["scores"]
    assert spec.table_name == "live.fraud.scores_prod"
    assert [str(each) for each in spec.inference_log.granularities] == ["1 week"]
    assert (spec.assets_dir, spec.prevent_destroy) == (None, True)
    assert [str(problem) for problem in prod.problems] == [
        "Passed over what only Databricks uses: assets_dir, bundle, include, jobs, mode, "
        "on_new_classification_tag_detected, warehouse_id, workspace."
    ]


def test_a_misspelt_resource_kind_is_not_passed_over(tmp_path):
    assert "resources.quality_monitors" in errors(tmp_path, "resources: {quality_monitor: {}}")[0]


def test_layout_changes_no_digest_and_meaning_does(tmp_path):
    digest = valid(tmp_path / "a", owned_by("sales")).digest()
    moved = {
        "x/y.yml": "monitors:\n  a:\n    owner: sales # team\n    snapshot:\n    table_name: t"
    }
    assert valid(tmp_path / "b", moved).digest() == digest
    assert valid(tmp_path / "c", owned_by("ops")).digest() != digest
