"""Spec files written from text, and what the loader makes of them."""

from textwrap import dedent

from reconciler.loader.directory import load

ORDERS = "monitors:\n  orders: {table_name: lake/orders, snapshot: {}}\n"


def write(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(content).lstrip("\n").encode() if type(content) is str else content)


def loaded(directory, files, target=None, **variables):
    write(directory, files if isinstance(files, dict) else {"a.yaml": files})
    return load(directory, target, variables)


def valid(directory, files, target=None, **variables):
    desired = loaded(directory, files, target, **variables)
    desired.raise_for_errors()
    return desired


def errors(directory, files, target=None, **variables):
    return [str(problem) for problem in loaded(directory, files, target, **variables).errors]
