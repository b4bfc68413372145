"""Tokens, and the browsers that have logged in with one. Only digests of secrets are stored."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import JSON, delete
from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.model.access import Role, Token


class TokenRow(SQLModel, table=True):
    __tablename__ = "tokens"

    name: str = Field(primary_key=True)
    digest: str = Field(unique=True)
    role: str
    monitors: list[str] = Field(sa_type=JSON)
    owners: list[str] = Field(sa_type=JSON)
    created_by: str
    created_at: datetime

    def token(self) -> Token:
        return Token(
            self.name,
            Role(self.role),
            tuple(self.monitors),
            tuple(self.owners),
            created_by=self.created_by,
            created_at=self.created_at,
        )


class LoginRow(SQLModel, table=True):
    __tablename__ = "logins"

    digest: str = Field(primary_key=True)
    #: None for the token in the daemon's environment, which is not stored.
    token: str | None = Field(foreign_key="tokens.name", ondelete="CASCADE")
    expires_at: datetime


def all_tokens(session: Session) -> list[TokenRow]:
    return sorted(session.exec(select(TokenRow)), key=lambda row: row.name)


def by_name(session: Session, name: str) -> TokenRow | None:
    return session.get(TokenRow, name)


def by_digest(session: Session, digest: str) -> TokenRow | None:
    return session.exec(select(TokenRow).where(TokenRow.digest == digest)).first()


def login(session: Session, digest: str, now: datetime) -> LoginRow | None:
    row = session.get(LoginRow, digest)
    return row if row and row.expires_at > now else None


def end_logins(session: Session, digests: Collection[str]) -> None:
    session.connection().execute(delete(LoginRow).where(col(LoginRow.digest).in_(digests)))


def prune_logins(session: Session, now: datetime) -> None:
    session.connection().execute(delete(LoginRow).where(col(LoginRow.expires_at) <= now))
