"""Terraform for data-quality monitors on Delta Lake."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler
    from reconciler.model.errors import ReconcilerError

__all__ = ["Reconciler", "ReconcilerError"]

_HOMES = {"Reconciler": "reconciler.app.api", "ReconcilerError": "reconciler.model.errors"}


def __getattr__(name: str) -> object:
    # Lazy, so that `reconciler --help` and a worker's start-up pay only for what they use.
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
