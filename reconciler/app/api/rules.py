"""The gate, and what goes with it."""

from reconciler.app.workspace import Workspace


class RuleOperations(Workspace):
    pass
