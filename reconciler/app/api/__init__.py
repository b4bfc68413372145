"""The Python interface. Each topic's methods are in a file of their own."""

from reconciler.app.api.access import AccessOperations
from reconciler.app.api.alerts import AlertOperations
from reconciler.app.api.metrics import MetricOperations
from reconciler.app.api.monitors import MonitorOperations
from reconciler.app.api.plans import PlanOperations
from reconciler.app.api.refreshes import RefreshOperations
from reconciler.app.api.reports import ReportOperations
from reconciler.app.api.rules import RuleOperations
from reconciler.app.api.specs import SpecOperations


class Reconciler(
    SpecOperations,
    PlanOperations,
    MonitorOperations,
    RefreshOperations,
    MetricOperations,
    ReportOperations,
    RuleOperations,
    AlertOperations,
    AccessOperations,
):
    """Everything that the command line can do, on one specs directory and one state."""
