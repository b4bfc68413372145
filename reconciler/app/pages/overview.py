"""Every monitor that a caller may see, worst first."""

from collections import Counter
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from reconciler.app import spec_errors
from reconciler.app.access import Access
from reconciler.app.pages.standings import Standings
from reconciler.report.views import Health, Overview, Search
from reconciler.store import ledger

PAGE_SIZE = 100

_RANKS = {health: rank for rank, health in enumerate(Health)}


def overview(access: Access, search: Search) -> Overview:
    monitors, alerts = access.monitors(), access.alerts()
    fields = {monitor.name: from_json(monitor.document) for monitor in monitors}
    found = [each for each in monitors if _matches(search, each.name, fields[each.name])]
    with access.reconciler.database.read() as session:
        standings = Standings(session, alerts)
        health = {each.name: standings.health(each, fields[each.name]) for each in found}
        found = [each for each in found if search.health in ("", health[each.name])]
        found.sort(key=lambda each: _RANKS[health[each.name]])
        pages = max(-(-len(found) // PAGE_SIZE), 1)
        page = min(max(search.page, 1), pages)
        sees_all = not access.caller.limited
        return Overview(
            search=replace(search, page=page),
            counts=Counter(health.values()),
            owners=sorted({each["owner"] for each in fields.values()} - {None}),
            monitors=standings.of(found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]),
            matches=len(found),
            pages=pages,
            total=len(monitors),
            spec_errors=spec_errors.current(session) if sees_all else [],
            ledger=ledger.read(session) if sees_all else None,
        )


def _matches(search: Search, name: str, fields: dict[str, Any]) -> bool:
    text = f"{name} {fields['table_name']} {fields['owner'] or ''}".casefold()
    is_found = all(word in text for word in search.text.casefold().split())
    return is_found and search.owner in ("", fields["owner"])
