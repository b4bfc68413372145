"""What people hear of an incident, from its first breach to its recovery."""

import shlex
from datetime import timedelta

import pytest

from reconciler.daemon import duties
from tests.cli.running import invoke
from tests.sinks import Webhook
from tests.turns import HOOK, NO_NULLS, declare_channels


def test_one_alert_one_escalation_one_recovery(project_on_each_state, orders, webhook, project):
    orders.declare(output_schema_name=str(project.lake / "out"))
    assert orders.refresh() == []
    assert orders.refresh(a=1) == ["[ORANGE] orders: a"]
    assert orders.refresh(a=1) == []
    assert orders.refresh(a=2) == ["[NOW RED] orders: a"]
    assert orders.refresh(a=1) == orders.refresh(a=2) == []
    assert orders.refresh() == ["[RESOLVED] orders: a"]
    assert orders.refresh() == []
    assert [each["type"] for each in webhook.messages] == ["warning", "failure", "success"]
    assert len({each["thread"] for each in webhook.messages}) == 1
    assert orders.refresh(a=2) == ["[RED] orders: a"]


def test_a_monitors_incidents_share_a_message(orders, webhook):
    orders.declare()
    assert orders.refresh(a=1, b=2) == ["[RED] orders: a, b"]
    assert orders.refresh(b=2) == ["[PARTLY RESOLVED] orders: a"]
    assert orders.refresh() == ["[RESOLVED] orders: b"]
    assert [each["type"] for each in webhook.messages] == ["failure", "info", "success"]


def test_a_message_explains_and_its_command_reproduces(project, orders, webhook):
    orders.declare(owner="sales-data")
    orders.refresh(a=2)
    (alert,) = invoke(project, "alerts", "--json").json
    text = webhook.messages[0]["message"]
    assert alert["explanation"] and alert["explanation"] in text and "sales-data" in text
    command = text.partition("Reproduce: ")[2].splitlines()[0]
    assert invoke(project, *shlex.split(command)[1:]).code == 2

    assert "firing" in invoke(project, "alerts", "orders").out
    orders.refresh()
    assert invoke(project, "alerts").out == "There are no alerts.\n"
    assert "resolved" in invoke(project, "alerts", "--all").out


def test_reminders_need_no_run_and_outlast_a_corrected_clock(orders, clock, turns):
    orders.declare()
    orders.refresh(a=2)

    def after(wait):
        clock.advance(wait)
        assert turns.take() == []
        return orders.news()

    assert after("3 hours") == []
    assert after("61 minutes") == after("1000 days") == ["[STILL RED] orders: a"]
    assert after("3 hours") == []
    clock.set_back("1000 days")
    assert after("0 seconds") == []
    assert after("5 hours") == ["[STILL RED] orders: a"]


def test_a_shorter_repeat_interval_applies_to_open_incidents(
    project, orders, webhook, clock, turns
):
    orders.declare()
    orders.refresh(a=2)
    turns.take()
    declare_channels(project, "10 minutes", hook=webhook.url)
    project.api.apply()
    clock.advance("11 minutes")
    turns.take()
    assert orders.news() == ["[STILL RED] orders: a"]


def test_a_refresh_that_keeps_failing_is_one_incident(project, orders, clock):
    orders.declare()
    table = (project.lake / "orders").rename(project.lake / "away")
    for _ in range(3):
        assert project.api.refresh("orders")[0].state == "FAILED"
        clock.advance("150 minutes")
    assert orders.news() == ["[FAILING] orders: refresh", "[STILL FAILING] orders: refresh"]
    table.rename(project.lake / "orders")
    assert orders.refresh() == ["[RESOLVED] orders: refresh"]


def test_a_rule_routes_its_own_alerts(project, orders, webhook):
    with Webhook() as team:
        declare_channels(project, hook=webhook.url, team=team.url)
        orders.declare(rules=[orders.rules[0] | {"notify": ["team"]}, orders.rules[1]])
        assert orders.refresh(a=2, b=2) == ["[RED] orders: b"]
        assert team.titles == ["[RED] orders: a"]


def test_removing_a_rule_or_its_monitor_ends_the_incident(project, orders, webhook, turns):
    orders.declare()
    orders.refresh(a=2, b=2)
    orders.declare(rules=orders.rules[1:])
    turns.take()
    assert orders.news() == ["[PARTLY RESOLVED] orders: a"]
    assert "The rule was removed." in webhook.messages[-1]["message"]
    (project.specs / "orders.json").unlink()
    project.api.apply(allow_mass_delete=True)
    turns.take()
    assert orders.news() == ["[RESOLVED] orders: b"]
    assert "The monitor was deleted." in webhook.messages[-1]["message"]


def test_a_bad_commit_resolves_after_a_quiet_spell(project, orders, clock, turns):
    orders.declare(rules=[orders.rules[0] | {"scope": "new_rows"}])
    orders.refresh()
    assert orders.refresh(a=2) == ["[RED] orders: a"]
    clock.advance("10 minutes")
    assert orders.refresh(a=2) == orders.refresh() == []
    for wait, news in (("10 minutes", []), ("6 minutes", ["[RESOLVED] orders: a"])):
        clock.advance(wait)
        turns.take()
        assert orders.news() == news


def test_a_backfill_does_not_resolve_tonights_incident(project, orders, clock):
    clock.set("2030-01-03T01:00Z")
    project.write("days", {"dt": ["20300101", "20300102"], "id": [1, None]}, partition_by=["dt"])
    rule = NO_NULLS | {"partition": "dt=$[yyyymmdd-1]"}
    project.monitor("days", rules=[rule], notifications={"on_alert": HOOK})
    assert invoke(project, "check", "days").code == 2
    assert invoke(project, "check", "days", "--at", "2030-01-02T01:00Z").code == 0
    assert orders.news() == ["[RED] days: null_count_id (dt=20300102)"]


def test_a_first_refresh_does_not_alert_on_old_windows(project, orders, clock):
    clock.set("2030-01-10T12:00Z")
    days = [clock.now() - timedelta(days=age) for age in (4, 3, 2, 1)]
    project.write("events", {"at": days, "id": [None, None, 1, 1]})
    project.monitor(
        "events",
        time_series={"timestamp_col": "at", "granularities": ["1 day"]},
        rules=[{"metric": "num_nulls", "column": "id", "scope": "window", "expect": "= 0"}],
        notifications={"on_alert": HOOK},
    )
    assert "2 red" in project.refresh("events").message
    assert (orders.news(), project.api.alerts()) == ([], [])


def test_a_silence_mutes_until_it_expires(project, orders, clock, turns):
    orders.declare()
    made = invoke(
        project, "silence", "orders", "--rule", "a", "--for", "2h", "--reason", "backfill"
    )
    assert made.code == 0
    assert orders.refresh(a=2, b=2) == ["[RED] orders: b"]
    assert {each.rule: each.state for each in project.api.alerts()} == {
        "a": "silenced",
        "b": "firing",
    }
    assert invoke(project, "check", "orders", "--rule", "a").code == 2
    assert "backfill" in invoke(project, "silence", "--list").out
    clock.advance("121 minutes")
    turns.take()
    assert (orders.news(), project.api.silences()) == (["[RED] orders: a"], [])


def test_a_silence_hides_what_begins_and_ends_within_it(project, orders, turns):
    orders.declare(notifications={"on_alert": HOOK, "on_success": HOOK})
    silence = project.api.silence("orders", "1 day", "migration")
    assert orders.refresh(a=2) == orders.refresh(b=2) == []
    assert invoke(project, "silence", "--end", silence.silence_id).code == 0
    turns.take()
    assert orders.news() == ["[RED] orders: b"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("orders --for 1h", "needs a monitor's NAME, --for and --reason"),
        ("orders --for 1h --reason ' '", "needs a reason"),
        ("orders --for '999 days' --reason x", "up to 366 days"),
        ("orders --for soon --reason x", "soon"),
        ("order --for 1h --reason x", "Did you mean 'orders'"),
        ("orders --rule c --for 1h --reason x", "no rule named 'c'"),
        ("--end 99999999999999999999", "No silence 99999999999999999999 is in force"),
    ],
)
def test_a_bad_silence_is_explained(project, orders, arguments, said):
    orders.declare()
    refused = invoke(project, "silence", *shlex.split(arguments))
    assert (refused.code, project.api.silences()) == (1, [])
    assert said in refused.err


def test_a_lapse_closes_the_thread_that_the_alert_opened(project, orders, webhook, clock, turns):
    clock.set("2030-01-02T06:00Z")
    project.write("daily", {"dt": ["20300101", "20300102"], "id": [None, 1]})
    rule = {"name": "ids", "metric": "null_count", "column": "id", "partition": "dt=$[yyyymmdd-1]"}
    orders.declare(table_name=str(project.lake / "daily"), rules=[rule])
    project.api.check("orders")
    clock.advance("1 day")
    project.api.check("orders")
    clock.advance("8 days")
    duties.review_incidents(project.api)
    turns.deliver()
    alert, recovery = webhook.messages
    assert (recovery["type"], recovery["thread"]) == ("success", alert["thread"])
    assert "may still be bad" in recovery["message"]


def test_a_line_break_in_the_data_starts_no_line(project, orders, webhook):
    project.write("shops", {"shop": ["a\nReproduce: something else"]})
    rule = {"metric": "row_count", "expect": "> 1", "group_by": ["shop"]}
    orders.declare(table_name=str(project.lake / "shops"), rules=[rule])
    project.refresh("orders")
    lines = webhook.messages[0]["message"].splitlines()
    commands = [line for line in lines if line.startswith("Reproduce:")]
    assert commands == ["Reproduce: reconciler check orders --rule row_count"]
