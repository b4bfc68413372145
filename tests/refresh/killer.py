"""Runs refreshes in processes that die just before a given write.

This is a server that forks for each request, so that the imports are paid for once. It watches
the libraries that do the writing, and the product knows nothing of it.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving():
    """Gives `refresh(project, die_at)`, which returns the writes that the process came to.

    A write is named by what it does and where, and numbered, since tables are written side by side.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], **pipes) as server:

        def refresh(project, die_at=None, slow=False):
            print(json.dumps([str(project.root), die_at, slow]), file=server.stdin, flush=True)
            writes = []
            while isinstance(line := json.loads(server.stdout.readline()), str):
                writes.append(line)
            assert line == (0 if die_at is None else -signal.SIGKILL), writes
            return writes

        yield refresh


def _serve():
    modules = "api refresh profiling foreground refreshes delivery judging rules.commit_scope"
    for module in modules.split():
        importlib.import_module(f"reconciler.app.{module}")
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            try:
                _refresh(*json.loads(line))
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _refresh(root, die_at, slow):
    from deltalake import DeltaTable
    from sqlalchemy import Engine, event

    from reconciler import Reconciler
    from reconciler.app import judging
    from reconciler.engine import groups, scanner

    seen, lock = Counter(), threading.Lock()

    def about_to(kind):
        with lock:
            seen[kind] += 1
            # Deleting many files from one folder is interrupted before and after the first.
            if kind.startswith("delete") and seen[kind] > 2:
                return
            print(json.dumps(write := f"{kind} #{seen[kind]}"), flush=True)
            if write == die_at:
                os.kill(os.getpid(), signal.SIGKILL)

    def on_audit(name, arguments):
        if name == "os.rename":
            about_to(f"write {Path(arguments[1]).suffix} in {_folder(Path(arguments[1]).parent)}")
        elif name == "os.remove" and Path(arguments[0]).exists():
            about_to(f"delete from {_folder(Path(arguments[0]).parent)}")

    def watched(name, original):
        def call(table, *arguments, **options):
            about_to(f"{name} {_folder(Path(getattr(table, 'table_uri', table)))}")
            return original(table, *arguments, **options)

        return call

    sys.addaudithook(on_audit)
    event.listen(Engine, "commit", lambda _: about_to("commit state"))
    for name in ("create", "create_write_transaction", "create_checkpoint"):
        setattr(DeltaTable, name, watched(name, getattr(DeltaTable, name)))
    if slow:
        scanner.TASK_BYTES, groups.TASK_BYTES, scanner.SAVE_EVERY_SECONDS = 1, 1, 0
        judging.SAVE_SECONDS = 0
    (refresh,) = Reconciler(specs=Path(root, "specs"), home=Path(root, "home")).refresh("orders")
    assert refresh.state == "SUCCESS", refresh.message


def _folder(path):
    return f"{path.parent.name}/{path.name}" if path.name == "_delta_log" else path.name


if __name__ == "__main__":
    _serve()
