"""Plan, apply, and look at what is stored."""

from reconciler.app.workspace import Workspace


class PlanOperations(Workspace):
    pass
