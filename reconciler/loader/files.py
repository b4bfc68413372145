"""Finds the spec files under a directory and reads their bytes."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from reconciler.model.problems import Problem

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_FILES = 50_000
SUFFIXES = (".yaml", ".yml", ".json")
WHOLE_DIRECTORY = "."


def read_all(directory: Path) -> Iterator[tuple[str, bytes | Problem]]:
    """Each file's relative path and content, in a fixed order. A folder only comes as a problem."""
    if not os.path.isdir(directory):  # noqa: PTH112 (Path.is_dir raises on some errors)
        state = "is not a directory" if os.path.lexists(directory) else "does not exist"
        message = f"The specs directory {directory} {state}."
        advice = "Name another with --specs, or start one with `reconciler init TABLE`."
        yield WHOLE_DIRECTORY, Problem(f"{message} {advice}")
        return
    # Resolved once, so that a symbolic link swapped during the scan cannot mix two commits.
    for count, (name, found) in enumerate(_walk(os.path.realpath(directory))):
        if count == MAX_FILES:
            message = f"{directory} holds more than the limit of {MAX_FILES:,} spec files."
            yield WHOLE_DIRECTORY, Problem(message)
            return
        yield name, found if isinstance(found, Problem) else _read(found, name)


def _walk(root: str) -> Iterator[tuple[str, str | Problem]]:
    pending, seen = [("", root)], set()
    while pending:
        prefix, folder = pending.pop()
        try:
            info = os.stat(folder)  # noqa: PTH116
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if entry.name[0] != "."}
            folders = {name for name, entry in entries.items() if entry.is_dir()}
        except OSError as error:
            name = prefix.rstrip("/") or WHOLE_DIRECTORY
            yield name, Problem(f"This folder cannot be read: {error.strerror}.", name)
            continue
        # Links may lead to a folder twice, and a Delta table's log is JSON but no spec.
        if (info.st_dev, info.st_ino) in seen or (prefix and "_delta_log" in folders):
            continue
        seen.add((info.st_dev, info.st_ino))
        for name in sorted(entries.keys() - folders):
            if name.lower().endswith(SUFFIXES):
                yield prefix + _printable(name), entries[name].path
        for name in sorted(folders, reverse=True):
            pending.append((f"{prefix}{_printable(name)}/", entries[name].path))


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _read(path: str, name: str) -> bytes | Problem:
    try:
        info = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(info.st_mode):
            return Problem("This is not a regular file.", name)
        if info.st_size > MAX_FILE_BYTES:
            return Problem(f"This file is over the limit of {MAX_FILE_BYTES >> 20} MiB.", name)
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            content = file.readall()
    except OSError as error:
        return Problem(f"This file cannot be read: {error.strerror}.", name)
    if not content.removeprefix(b"\xef\xbb\xbf").strip():
        return Problem("This file is empty. If it is not being written, delete it.", name)
    return content
