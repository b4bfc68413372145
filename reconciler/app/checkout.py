"""The git commit that the specs come from, for the audit log."""

import re
import subprocess
from pathlib import Path

_HEAD = "# branch.oid "


def git_commit(directory: Path) -> str | None:
    """The commit, with `-dirty` after it if the directory differs. None outside a checkout."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--", "."]
    try:
        status = subprocess.run(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        # The image has no git, and git refuses a checkout that belongs to another user.
        return _recorded_head(directory)
    lines = status.stdout.splitlines()
    commit = next((line.removeprefix(_HEAD) for line in lines if line.startswith(_HEAD)), None)
    if commit in (None, "(initial)"):
        return None
    return commit if all(line.startswith("#") for line in lines) else f"{commit}-dirty"


def _recorded_head(directory: Path) -> str | None:
    """From git's own files, which cannot tell whether the directory differs."""
    try:
        real = directory.resolve()
        git = next(each / ".git" for each in (real, *real.parents) if (each / ".git").exists())
        if git.is_file():  # a work tree, such as git-sync makes
            git = git.parent / git.read_text().removeprefix("gitdir:").strip()
        head = (git / "HEAD").read_text().strip()
        if head.startswith("ref: "):
            head = _commit_of(git, head.removeprefix("ref: "))
    except (OSError, ValueError, StopIteration):
        return None
    return head if re.fullmatch("[0-9a-f]{40,64}", head) else None


def _commit_of(git: Path, branch: str) -> str:
    if (git / branch).exists():
        return (git / branch).read_text().strip()
    packed = (git / "packed-refs").read_text().splitlines()
    return next(line.split()[0] for line in packed if line.endswith(f" {branch}"))
