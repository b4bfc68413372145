"""The git commit that the specs come from, for the audit log."""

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
        return None
    lines = status.stdout.splitlines()
    commit = next((line.removeprefix(_HEAD) for line in lines if line.startswith(_HEAD)), None)
    if commit in (None, "(initial)"):
        return None
    return commit if all(line.startswith("#") for line in lines) else f"{commit}-dirty"
