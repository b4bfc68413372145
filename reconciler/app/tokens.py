"""Creating, listing and revoking tokens."""

import hashlib
import logging
import os
import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile

from reconciler.app.workspace import Workspace
from reconciler.model.access import TOKEN_VARIABLE, Caller, NewToken, Role, Token
from reconciler.model.base import check_name
from reconciler.model.errors import ConflictError, NotFoundError, ReconcilerError, did_you_mean
from reconciler.store import audit, ledger, tokens
from reconciler.store.database import Session
from reconciler.store.tokens import TokenRow

log = logging.getLogger(__name__)

FIRST_TOKEN_FILE = "admin-token"
_PATTERN = re.compile(r"[\w.*?-]{1,128}")


def digest(secret: str) -> str:
    """Our secrets are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create(
    workspace: Workspace,
    name: str,
    role: Role | str,
    monitors: Iterable[str],
    owners: Iterable[str],
) -> NewToken:
    try:
        grant = Caller(check_name(name), Role.parse(role), _listed(monitors), _listed(owners))
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    for pattern in grant.monitors:
        if not _PATTERN.fullmatch(pattern):
            raise ReconcilerError(
                f"'{pattern}' can match no monitor. Write one name, in which * stands for any text."
            )
    with workspace.database.transaction() as session:
        ledger.read(session, lock=True)
        if name == TOKEN_VARIABLE or tokens.by_name(session, name):
            raise ConflictError(f"A token named '{name}' already exists. Choose another name.")
        return _add(session, workspace, grant)


def listed(workspace: Workspace) -> list[Token]:
    if not workspace.has_state:
        return []
    with workspace.database.read() as session:
        return [row.token() for row in tokens.all_tokens(session)]


def revoke(workspace: Workspace, name: str) -> Token:
    with workspace.database.transaction() as session:
        row = tokens.by_name(session, name)
        if row is None:
            hint = did_you_mean(name, (each.name for each in tokens.all_tokens(session)))
            raise NotFoundError(f"There is no token named '{name}'.{hint}")
        session.delete(row)
        _audit(session, workspace, "revoked", row.token())
        return row.token()


def for_daemon(workspace: Workspace) -> str | None:
    """The admin token in the environment. Without one, a first start stores one and says where."""
    if configured := os.environ.get(TOKEN_VARIABLE, "").strip():
        return configured
    if path := _create_first(workspace):
        log.info("Wrote an admin token to %s. Log in with it, or send it as a bearer token.", path)
    return None


def _create_first(workspace: Workspace) -> Path | None:
    """Where an admin token was written, if the state has never had a token.

    So revoking the last token locks everybody out, and a restart does not undo that.
    """
    path = workspace.home / FIRST_TOKEN_FILE
    with workspace.database.transaction() as session:
        ledger.read(session, lock=True)
        if audit.entries(session, audit.AuditFilter(kind="token"), 1):
            return None
        secret = _add(session, workspace, Caller("admin", Role.ADMIN)).token
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # A new file is private from the start, whatever was at the path before.
            with NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                file.write(f"{secret}\n")
            Path(file.name).replace(path)
        except OSError as error:
            raise ReconcilerError(
                f"Cannot write the first token to {path}: {error.strerror}. "
                f"Set {TOKEN_VARIABLE} instead."
            ) from None
    return path


def _listed(limits: Iterable[str]) -> tuple[str, ...]:
    stripped = [limit.strip() for limit in ([limits] if isinstance(limits, str) else limits)]
    if "" in stripped:
        raise ValueError("A token's monitor pattern or owner cannot be empty.")
    return tuple(dict.fromkeys(stripped))


def _add(session: Session, workspace: Workspace, grant: Caller) -> NewToken:
    secret = f"rct_{secrets.token_urlsafe(32)}"
    made = Token(**vars(grant), created_by=workspace.actor, created_at=datetime.now(UTC))
    session.add(TokenRow(**vars(made), digest=digest(secret)))
    _audit(session, workspace, "created", made)
    return NewToken(**vars(made), token=secret)


def _audit(session: Session, workspace: Workspace, action: str, token: Token) -> None:
    audit.record(
        session,
        actor=workspace.actor,
        kind="token",
        action=action,
        name=token.name,
        summary=" ".join([token.role, *token.monitors, *token.owners]),
        details=vars(token),
    )
