"""The commit in force, where there is no git to ask."""

import shutil
import subprocess

import pytest

from reconciler.app.checkout import git_commit

GIT = shutil.which("git")


@pytest.mark.skipif(not GIT, reason="Needs git to make the checkouts.")
def test_the_commit_is_found_without_git(tmp_path, monkeypatch):
    def git(*words):
        command = [GIT, "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.check_output(command, cwd=repository, text=True).strip()

    repository = tmp_path / "repository"
    (repository / "specs").mkdir(parents=True)
    monkeypatch.setenv("PATH", "")
    git("init", "--quiet")
    assert git_commit(repository / "specs") is None
    git("commit", "--allow-empty", "-m", "First")
    first = git("rev-parse", "HEAD")
    assert git_commit(repository / "specs") == first

    git("worktree", "add", "--detach", tmp_path / "synced")
    (tmp_path / "current").symlink_to("synced")
    git("commit", "--allow-empty", "-m", "Second")
    git("pack-refs", "--all")
    assert git_commit(repository / "specs") == git("rev-parse", "HEAD")
    assert git_commit(tmp_path / "current") == first
