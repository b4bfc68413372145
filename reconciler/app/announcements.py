"""Telling each destination what it does not yet know about a monitor's incidents.

This compares what is so with what was said, and keeps nothing in memory, so calling it twice or
after a restart sends nothing twice. Incidents that are announced together form a thread, which
gets one alert, its escalations and reminders, and one recovery.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from reconciler.app import events
from reconciler.model.alerts import Severity
from reconciler.model.notifications import Recipients
from reconciler.notify import messages
from reconciler.notify.messages import News
from reconciler.planning.stored import StoredMonitor
from reconciler.store import incidents, resources, silences
from reconciler.store.database import Session
from reconciler.store.incidents import IncidentRow, NoticeRow
from reconciler.store.runs import RunRow

EMAIL_REPEAT_INTERVAL = timedelta(hours=4)


class Announcer:
    def __init__(
        self, session: Session, monitor: StoredMonitor, run: RunRow | None, now: datetime
    ) -> None:
        self._session, self._monitor, self._run, self._now = session, monitor, run, now
        self._silences = [row for row, _ in silences.in_force(session, now, monitor.id)]
        self._channels = resources.channels(session)
        #: Later moments at which there may be more to say.
        self.wake_at = [silence.expires_at for silence in self._silences]

    def announce(self, rows: Sequence[IncidentRow]) -> None:
        """`rows` are the open incidents and those that this transaction has resolved."""
        by_id = {row.id: row for row in rows}
        notices = incidents.notices(self._session, self._monitor.id)
        threads = defaultdict(list)
        for notice in notices:
            threads[notice.destination, notice.thread].append((by_id[notice.incident_id], notice))
        for (destination, thread), members in threads.items():
            self._follow_up(destination, thread, members)

        told = {(notice.incident_id, notice.destination) for notice in notices}
        untold = defaultdict(list)
        for row in filter(self._is_announceable, rows):
            for destination in self._destinations(row):
                if (row.id, destination) not in told:
                    untold[destination, _event(row)].append(row)
        for (destination, _), group in untold.items():
            self._begin(destination, group)

    def _begin(self, destination: str, rows: list[IncidentRow]) -> None:
        thread = messages.new_key()
        self._session.add_all(
            NoticeRow(
                incident_id=row.id,
                destination=destination,
                thread=thread,
                severity=row.severity,
                told_at=self._now,
            )
            for row in rows
        )
        self._post(destination, thread, News.FIRING, rows)
        self._expect_reminder(destination, self._now)

    def _follow_up(
        self, destination: str, thread: str, members: list[tuple[IncidentRow, NoticeRow]]
    ) -> None:
        ended = [(row, notice) for row, notice in members if row.resolved_at]
        announceable = [
            (row, notice)
            for row, notice in members
            if self._is_announceable(row) and destination in self._destinations(row)
        ]
        worse = [
            (row, notice)
            for row, notice in announceable
            if Severity(row.severity).worse_than(Severity(notice.severity))
        ]
        for _, notice in members:  # in case the clock has been set back
            notice.told_at = min(notice.told_at, self._now)
        last_told = max(notice.told_at for _, notice in members)
        interval = self._repeat_interval(destination)

        news = None
        if worse:
            news = News.ESCALATED
        elif ended:
            news = News.RESOLVED if len(ended) == len(members) else News.PARTLY_RESOLVED
        elif announceable and interval and self._now >= last_told + interval:
            news = News.REMINDER
        if news:
            shown = members if news.good else announceable + ended
            self._post(destination, thread, news, [row for row, _ in shown])
            for row, notice in worse:
                notice.severity = row.severity
            for _, notice in announceable:
                notice.told_at = last_told = self._now
            for _, notice in ended:
                self._session.delete(notice)
        if announceable:
            self._expect_reminder(destination, last_told)

    def _post(self, destination: str, thread: str, news: News, rows: list[IncidentRow]) -> None:
        alerts = [row.alert(self._monitor.name) for row in rows]
        context = events.context_of(_event(rows[0]), self._monitor, self._run)
        message = messages.about_alerts(news, alerts, thread, context)
        # A template is written for bad news, and would make a recovery read like another alert.
        templates = None if news.good else self._recipients(rows[0])
        events.post(self._session, destination, message, self._monitor.id, templates)

    def _is_announceable(self, row: IncidentRow) -> bool:
        silenced = any(silence.covers(row.monitor_id, row.rule) for silence in self._silences)
        return not (row.resolved_at or row.left_behind_at or silenced)

    def _recipients(self, row: IncidentRow) -> Recipients:
        notifications = self._monitor.spec.notifications
        return notifications.on_failure if row.rule is None else notifications.on_alert

    def _destinations(self, row: IncidentRow) -> list[str]:
        if row.notify:
            return messages.destinations(Recipients(channels=tuple(row.notify)))
        everyone = messages.destinations(self._recipients(row))
        # An on_failure callback is called for each failed run, not for the incident.
        return [each for each in everyone if row.rule or not messages.is_callback(each)]

    def _repeat_interval(self, destination: str) -> timedelta | None:
        kind, _, name = destination.partition(":")
        if kind == "channel" and name in self._channels:
            return self._channels[name].repeat_interval
        return EMAIL_REPEAT_INTERVAL if kind == "email" else None

    def _expect_reminder(self, destination: str, last_told: datetime) -> None:
        if interval := self._repeat_interval(destination):
            self.wake_at.append(last_told + interval)


def _event(row: IncidentRow) -> str:
    return "on_failure" if row.rule is None else "on_alert"
