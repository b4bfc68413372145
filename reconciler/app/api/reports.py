"""A monitor's page as a file to share."""

import os
from pathlib import Path

from reconciler.app.workspace import Workspace


class ReportOperations(Workspace):
    def report(self, name: str, out: str | os.PathLike[str], **selection: str) -> Path:
        """Write the monitor's page as one HTML file that needs no server and no network.

        `selection` takes what the page's URL does: `granularity`, `period`, `slice`, `model`,
        `against`, `column`, `metric`, `window` and `rule`.
        """
        from reconciler.app import reports
        from reconciler.report.selection import Selection

        path = Path(out).expanduser()
        reports.write(self, name, path, Selection(**selection))
        return path
