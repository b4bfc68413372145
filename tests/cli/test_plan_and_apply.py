import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from reconciler.cli import plan_view
from tests.cli.running import invoke
from tests.plans.specs import actions, applied, messages, snapshot, write


def test_a_plan_reads_as_terraform_users_expect(project):
    applied(project, monitors={name: snapshot(name, owner="sales") for name in "abce"})
    monitors = {
        "a": snapshot("a", owner="finance"),
        "b": snapshot("b", slicing_exprs=["region"]),
        "d": snapshot("d"),
        "f": snapshot("e", owner="sales", moved_from="e"),
    }
    write(project, monitors=monitors)
    assert invoke(project, "plan", "--offline").out == (
        """\
~ monitor a will be updated  (all.json)
    # its metrics stay valid
    ~ owner = "sales" -> "finance"

-/+ monitor b will be replaced  (all.json)
    # slicing_exprs changed, so its metrics are recomputed
    - owner = "sales"
    + slicing_exprs = ["region"]  # recomputes metrics

- monitor c will be deleted  (all.json)
    # it is no longer in the specs; its metric tables are kept

+ monitor d will be created  (all.json)
    # it is new in the specs
    + table_name = "../lake/d"
    + snapshot = {}
    + on_commit = true

-> monitor f will be moved  (all.json)
    # it was named e; its history is kept

Plan: 1 to create, 1 to update, 1 to replace, 1 to move, 1 to delete.
"""
    )
    assert "\x1b[32m+" in plan_view.as_text(project.api.plan(offline=True))


def test_detailed_exit_codes(project):
    write(project, monitors={"a": snapshot("a")})
    assert invoke(project, "plan").code == 0
    assert invoke(project, "plan", "--detailed-exitcode").code == 2
    project.api.apply()
    clean = invoke(project, "plan", "--detailed-exitcode", "--json")
    assert (clean.code, clean.json["changes"]) == (0, [])
    write(project, monitors={"a": {"tabel_name": "x"}})
    broken = invoke(project, "plan", "--detailed-exitcode", "--json")
    assert (broken.code, broken.out) == (1, "")
    assert "all.json:" in broken.err


@pytest.mark.parametrize(
    ("answer", "code", "message"),
    [("yes\n", 0, ""), (" Y\r\n", 0, ""), ("no\n", 1, "Not approved"), ("", 1, "--auto-approve")],
)
def test_apply_asks_first(project, answer, code, message):
    write(project, monitors={"a": snapshot("a")})
    outcome = invoke(project, "apply", stdin=answer)
    assert (outcome.code, len(project.api.list())) == (code, 1 - code)
    assert "+ monitor a" in outcome.out and message in outcome.err


def test_with_json_the_question_goes_to_standard_error(project):
    write(project, monitors={"a": snapshot("a")})
    outcome = invoke(project, "apply", "--json", stdin="yes\n")
    (change,) = outcome.json["changes"]
    assert (change["action"], change["kind"], change["name"]) == ("create", "monitor", "a")
    assert "+ monitor a" in outcome.err


def test_nothing_is_asked_if_nothing_changes_or_the_guard_refuses(project):
    applied(project, monitors={"a": snapshot("a")})
    assert invoke(project, "apply").out.startswith("No changes.")
    write(project, monitors={})
    refused = invoke(project, "apply", stdin="yes\n")
    assert refused.code == 1 and "Apply these" not in refused.err
    assert invoke(project, "apply", "--auto-approve").code == 1
    assert "1 deleted" in invoke(project, "apply", "--auto-approve", "--allow-mass-delete").out


def test_a_saved_plan_is_applied_without_asking(project):
    write(project, monitors={"a": snapshot("a")})
    file = project.root / "plan.json"
    planned = invoke(project, "plan", "--out", file, "--json").json
    assert invoke(project, "apply", file, "--json").json == planned
    assert "stale" in invoke(project, "apply", file).err


def test_a_base_is_compared_without_state_table_or_secret(project):
    project.write("a", {"id": [1]})
    channels = {"oncall": {"url": "${env:NOT_SET_ANYWHERE}"}}
    write(project, channels=channels, monitors={"a": snapshot("a"), "b": snapshot("b")})
    base = shutil.copytree(project.specs, project.root / "main" / "specs")
    write(project, channels=channels, monitors={"a": snapshot("a", slicing_exprs=["nope"])})

    changes = invoke(project, "plan", "--base", base, "--json").json["changes"]
    assert [(it["name"], it["action"]) for it in changes] == [("a", "replace"), ("b", "delete")]
    assert not project.home.exists()
    assert invoke(project, "plan", "--base", base, "--out", project.root / "plan").code == 1
    assert "Cannot compare" in invoke(project, "plan", "--base", base / "absent").err


def test_the_base_may_be_a_whole_checkout_or_broken_or_empty(project):
    write(project, monitors={"a": snapshot("a")})
    base = shutil.copytree(project.specs, project.root / "main" / "specs")
    (base.parent / "compose.yaml").write_text("services: {}")
    assert project.api.plan(base=base.parent).problems == ()

    (base / "all.json").write_text("{")
    mended = project.api.plan(base=base)
    assert actions(mended) == {"a": "create"} and "all.json" in messages(mended, "warning")
    (base / "all.json").unlink()
    assert actions(project.api.plan(base=base)) == {"a": "create"}


def test_users_text_stays_text_in_markdown_and_on_the_terminal(project):
    owner = "```\n# @team <img src=x> [a](b) \x1b[2J\x9b\u202e"
    write(project, "`@x`<b>.json", monitors={"a": snapshot("`````", owner=owner)})
    markdown = invoke(project, "plan", "--markdown").out
    outside = [token.content for token in MarkdownIt().parse(markdown) if token.type != "fence"]
    assert [text for text in outside if text] == [
        "Reconciler plan",
        "**Plan: 1 to create, 0 to update, 0 to replace, 0 to move, 0 to delete.**",
    ]
    printed = [markdown, invoke(project, "apply", "--auto-approve").out]
    printed += [invoke(project, *command).out for command in (["list"], ["show", "a"], ["audit"])]
    assert all(line.isprintable() for text in printed for line in text.split("\n"))


def test_markdown_fits_a_comment_and_keeps_the_deletes(project):
    applied(project, monitors={"z": snapshot("z")})
    write(project, monitors={f"m{n}": snapshot(f"m{n}", owner="x" * 2000) for n in range(40)})
    markdown = invoke(project, "plan", "--markdown", "--offline").out
    assert len(markdown) < 65_536
    assert "- monitor z will be deleted" in markdown and "more are left out" in markdown


def test_a_plan_with_no_changes_loads_nothing_that_reads_tables(project):
    applied(project, monitors={"a": snapshot("a", slicing_exprs=["id > 1"])})
    script = "import sys; from reconciler.cli.main import run; run(['plan']); print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=project.environment(), text=True
    )
    assert printed.startswith("No changes.")
    assert not {"pyarrow", "numpy", "deltalake", "alembic", "sqlglot"} & set(printed.split())
