"""The two ways in which a spec brings code of its own: callbacks and templates."""

import json

import pytest

from reconciler.notify import callbacks, templates
from reconciler.notify.messages import Message, UndeliverableError
from tests.cli.running import invoke
from tests.sinks import SECRET
from tests.turns import HOOK

HOOKS = """
import json, os, time
from os import system

def record(context):
    with open(__file__ + ".calls", "a") as calls:
        print(json.dumps(context), file=calls)

async def later(context):
    record(context)

def fail(context):
    raise ValueError("Cannot use " + os.environ["PAGER_KEY"])

def crash(context):
    os._exit(3)

def hang(context):
    time.sleep(1000)
"""
MESSAGE = Message("failure", "Title", "Body", {"monitor": "orders"})


@pytest.fixture
def calls(tmp_path, monkeypatch):
    (tmp_path / "hooks.py").write_text(HOOKS)
    log = tmp_path / "hooks.py.calls"
    log.touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PAGER_KEY", SECRET)
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def test_callbacks_get_a_context_and_one_that_fails_harms_nothing(project, orders, calls, turns):
    on_alert = HOOK | {"callbacks": ["hooks:fail", "hooks:later"]}
    orders.declare(
        notifications={"on_alert": on_alert, "on_success": {"callbacks": "hooks:record"}}
    )
    orders.write(a=2)
    assert invoke(project, "refresh", "orders", "--callback-module", "hooks").code == 0
    alert, success = sorted(calls(), key=lambda context: context["event"])
    assert (alert["status"], alert["alerts"][0]["rule"]) == ("firing", "a")
    wanted = {"monitor": "orders", "state": "SUCCESS", "refresh_id": 1, "table_version": 1}
    assert wanted.items() <= success.items()
    assert (orders.news(), turns.unsent()) == (["[RED] orders: a"], 0)
    assert project.api.audit(action="dropped")[0].summary.endswith("ValueError: Cannot use ***")


@pytest.mark.parametrize("allowed", [("hooks",), ("hook",)])
def test_a_command_leaves_to_the_daemon_what_it_may_not_call(
    project, orders, calls, turns, clock, allowed
):
    orders.declare(notifications={"on_success": {"callbacks": "hooks:record"}})
    orders.refresh()
    assert (calls(), turns.unsent()) == ([], 1)
    assert "--callback-module hooks" in project.api.audit(action="failed")[0].summary
    project.api.callback_modules = allowed
    clock.advance("1 minute")
    turns.deliver()
    assert (len(calls()), turns.unsent()) == (int("hooks" in allowed), 0)


@pytest.mark.parametrize(
    ("function", "seconds", "said"),
    [
        ("hang", 0.5, "stopped after 0.5 seconds"),
        ("crash", 60, "ended with code 3"),
        ("absent", 60, "has no attribute 'absent'"),
        ("system", 60, "a module that is not allowed"),
    ],
)
def test_a_bad_callback_is_given_up(calls, monkeypatch, function, seconds, said):
    monkeypatch.setattr(callbacks, "TIMEOUT_SECONDS", seconds)
    with pytest.raises(UndeliverableError, match=said):
        callbacks.send(f"hooks:{function}", MESSAGE, ["hooks"])


def test_templates_word_the_alert_but_not_the_recovery(orders, webhook):
    words = {
        "title": "{{ monitor }}\n{{ alerts[0].severity }}",
        "body": "See the runbook. {{ body }}",
    }
    orders.declare(notifications={"on_alert": HOOK | words})
    assert orders.refresh(a=2) + orders.refresh() == ["orders red", "[RESOLVED] orders: a"]
    assert webhook.messages[0]["message"].startswith("See the runbook. a is red")


@pytest.mark.parametrize(
    ("template", "seconds", "said"),
    [
        ("{{ monitr }}", 60, "'monitr' is undefined"),
        ("{{ monitor.__class__.__mro__ }}", 60, "unsafe"),
        ("{{ monitor * 10**10 }}", 60, "MemoryError"),
        (
            "{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}",
            1,
            "stopped",
        ),
    ],
    ids=["misspelt", "reaches for Python", "too large", "too slow"],
)
def test_a_template_that_fails_costs_no_alert(monkeypatch, template, seconds, said):
    monkeypatch.setattr(templates, "TIMEOUT_SECONDS", seconds)
    worded = templates.worded(Message(**vars(MESSAGE) | {"body_template": template}))
    assert worded.body.startswith("Body\n\nThe template for this message failed.")
    assert said in worded.body
