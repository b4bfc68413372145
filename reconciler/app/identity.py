"""From a token, or a browser's cookie, to the caller. Nothing is cached, so revoking is instant."""

import secrets
from datetime import UTC, datetime, timedelta

from reconciler.app.tokens import digest
from reconciler.app.workspace import Workspace
from reconciler.model.access import TOKEN_VARIABLE, Caller, Role
from reconciler.store import tokens
from reconciler.store.tokens import LoginRow

LOGIN_LASTS = timedelta(days=7)
_CONFIGURED = Caller(TOKEN_VARIABLE, Role.ADMIN)


class Identities:
    """The stored tokens, and the admin token that the daemon may have been `configured` with."""

    def __init__(self, workspace: Workspace, configured: str | None) -> None:
        self._database = workspace.database
        self._configured = configured

    def of_token(self, token: str) -> Caller | None:
        if self._configured and secrets.compare_digest(digest(token), digest(self._configured)):
            return _CONFIGURED
        with self._database.read() as session:
            row = tokens.by_digest(session, digest(token))
        return row.token() if row else None

    def of_cookie(self, cookie: str) -> Caller | None:
        now = datetime.now(UTC)
        with self._database.read() as session:
            login = tokens.login(session, digest(cookie), now)
            if login and login.token and (row := tokens.by_name(session, login.token)):
                return row.token()
            login = tokens.login(session, self._tied_digest(cookie), now)
            return _CONFIGURED if self._configured and login and not login.token else None

    def log_in(self, caller: Caller) -> str:
        """A cookie that stands for the caller's token without containing it."""
        cookie, now = secrets.token_urlsafe(32), datetime.now(UTC)
        stored = caller is not _CONFIGURED
        login = LoginRow(
            digest=digest(cookie) if stored else self._tied_digest(cookie),
            token=caller.name if stored else None,
            expires_at=now + LOGIN_LASTS,
        )
        with self._database.transaction() as session:
            tokens.prune_logins(session, now)
            session.add(login)
        return cookie

    def log_out(self, cookie: str) -> None:
        with self._database.transaction() as session:
            tokens.end_logins(session, [digest(cookie), self._tied_digest(cookie)])

    def _tied_digest(self, cookie: str) -> str:
        """It depends on the configured token, so that changing that one ends its logins."""
        return digest(digest(cookie) + digest(self._configured or ""))
