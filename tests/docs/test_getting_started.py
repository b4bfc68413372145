"""Follows the page from its first block to its last."""

import shlex
import subprocess
from pathlib import Path

from reconciler import Reconciler
from reconciler.cli.main import run
from tests.daemons import until
from tests.docs.pages import DOCS, blocks
from tests.project import COMMAND

GIT_IDENTITY = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "reader"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "reader@example.com"),
}


def enter(line):
    if line.startswith("reconciler "):
        expected = 2 if line.endswith("# exits with 2") else 0
        assert run(shlex.split(line, comments=True)[1:]) == expected, line
    else:
        subprocess.run(line, shell=True, check=True)


def change_applied_by_the_daemon():
    with subprocess.Popen([COMMAND, "daemon"]) as daemon, Reconciler() as reconciler:

        def its_update():
            assert daemon.poll() is None
            entry = reconciler.audit(action="update")[0]
            return entry.actor.startswith("daemon") and entry

        try:
            return until(its_update)
        finally:
            daemon.terminate()


def test_it_can_be_followed(tmp_path, monkeypatch, capsys, webhook):
    monkeypatch.chdir(tmp_path)
    environment = {"TEAM_URL": webhook.url, "RECONCILER_LISTEN": "127.0.0.1:0", **GIT_IDENTITY}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    *steps, last = blocks(DOCS / "getting-started.md")
    for language, text in steps:
        if language == "python":
            exec(text, {})
        elif language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        else:
            for line in text.splitlines():
                enter(line)

    printed = capsys.readouterr().out
    assert "1 to update, 0 to replace" in printed and "-35" in printed and "< 6 hours" in printed
    assert Path(".reconciler/metrics/orders/orders_quarantine/_delta_log").is_dir()
    assert [each["title"] for each in webhook.messages].count("[RED] orders: sane_amount") == 1

    assert last == ("sh", "reconciler daemon\n")
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert change_applied_by_the_daemon().git_commit == head
    assert Path(".reconciler/admin-token").exists()
