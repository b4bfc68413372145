"""What is applied besides monitors: catalogs, channels and the top-level notifications."""

from collections.abc import Mapping
from typing import TypeVar

from sqlalchemy import JSON, delete
from sqlmodel import Field, Session, SQLModel, select

from reconciler.model.base import Spec
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.desired import Key, Kind
from reconciler.model.notifications import ChannelSpec, SpecNotifications
from reconciler.planning.stored import Stored, parse_document
from reconciler.store import ledger, monitors

S = TypeVar("S", bound=Spec)

_NAMED_KINDS: tuple[Kind, ...] = ("catalog", "channel")


class ResourceRow(SQLModel, table=True):
    __tablename__ = "resources"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    document: str
    fed_by: list[str] = Field(sa_type=JSON)


def catalogs(session: Session) -> dict[str, CatalogSpec]:
    return _specs(session, "catalog", CatalogSpec)


def channels(session: Session) -> dict[str, ChannelSpec]:
    return _specs(session, "channel", ChannelSpec)


def notifications(session: Session) -> SpecNotifications:
    found = _specs(session, "notifications", SpecNotifications)
    return found.get("") or SpecNotifications.model_construct()


def everything(session: Session) -> Stored:
    by_name = {monitor.name: monitor for monitor in monitors.all_monitors(session)}
    fed_by: dict[Key, list[str]] = {
        (kind, row.name): row.fed_by for kind in _NAMED_KINDS for row in _rows(session, kind)
    }
    fed_by |= {("monitor", name): monitor.fed_by for name, monitor in by_name.items()}
    return Stored(
        ledger.read(session),
        by_name,
        catalogs(session),
        channels(session),
        notifications(session),
        fed_by,
    )


def replace_all(
    session: Session,
    catalogs: Mapping[str, CatalogSpec],
    channels: Mapping[str, ChannelSpec],
    notifications: SpecNotifications,
    fed_by: Mapping[Key, list[str]],
) -> None:
    def add(kind: str, name: str, spec: Spec, files: list[str]) -> None:
        document = spec.model_dump_json(by_alias=True)
        session.add(ResourceRow(kind=kind, name=name, document=document, fed_by=files))

    session.exec(delete(ResourceRow))
    add("notifications", "", notifications, [])
    for name, catalog in catalogs.items():
        add("catalog", name, catalog, fed_by["catalog", name])
    for name, channel in channels.items():
        add("channel", name, channel, fed_by["channel", name])


def _rows(session: Session, kind: str) -> list[ResourceRow]:
    return list(session.exec(select(ResourceRow).where(ResourceRow.kind == kind)))


def _specs(session: Session, kind: str, model: type[S]) -> dict[str, S]:
    return {
        row.name: parse_document(model, row.document, f"{kind} '{row.name}'")
        for row in _rows(session, kind)
    }
