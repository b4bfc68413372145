"""What real Quartz computed, fired by a real daemon whose clock jumps from firing to firing."""

from datetime import datetime, timedelta
from pathlib import Path

from tests.daemons import Daemon, hanging, reaches
from tests.turns import NO_NULLS, cron

LINES = (Path(__file__).parents[1] / "model" / "quartz_firings.txt").read_text().splitlines()[1:]
VECTORS = {f"v{number:02}": line.split(" | ") for number, line in enumerate(LINES)}
REFUSED = {name for name, vector in VECTORS.items() if vector[3] in ("invalid", "never")}
STARTS = {name: datetime.fromisoformat(VECTORS[name][2]) for name in VECTORS.keys() - REFUSED}
FIRINGS = {name: list(map(datetime.fromisoformat, VECTORS[name][3].split())) for name in STARTS}


def test_every_quartz_vector(project, clock):
    def declare(name):
        project.declare(name, rules=[NO_NULLS], schedule=cron(*VECTORS[name][:2]))

    def fired(name, limit=None):
        runs = [each for each in project.api.refreshes(name, limit) if each.trigger == "SCHEDULE"]
        return sorted(each.scheduled_at for each in runs if each.scheduled_at > STARTS[name])

    def at(instant):
        """Holds the clock there until the daemon has done what is due."""
        starting = [name for name, start in STARTS.items() if start == instant]
        firing = [name for name, firings in FIRINGS.items() if instant in firings]

        def done():
            clock.set(just_after)
            started = all(map(project.api.refreshes, starting))
            return started and all(instant in fired(name, 1) for name in firing)

        just_after = instant + timedelta(seconds=3)
        clock.set(just_after)
        for name in starting:
            declare(name)
        daemon.until(done)

    clock.set(min(STARTS.values()))
    # It takes the only worker, so the firings stay in the queue and cost little.
    project.write("stuck", {"id": [1]})
    project.declare("stuck", snapshot={})
    with hanging(project, "stuck"), Daemon(project, **clock.environment) as daemon:
        daemon.until(reaches(project, 1, "RUNNING"))
        for instant in sorted(set(STARTS.values()).union(*FIRINGS.values())):
            at(instant)
        for name in REFUSED:
            declare(name)
        daemon.until(lambda: len(daemon.logged("Spec error")) >= len(REFUSED))
        assert project.api.get_refresh(1).state == "RUNNING", "a jump is no timeout"

    assert {name: fired(name)[: len(FIRINGS[name])] for name in FIRINGS} == FIRINGS
    assert {each.name for each in project.api.list()} == {"stuck", *FIRINGS}
    assert "'0 0 8 * * ?'" in daemon.logged("five fields")[0]["message"]
