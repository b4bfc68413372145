"""Tokens for the HTTP API and the dashboard."""

from collections.abc import Iterable

from reconciler.app.workspace import Workspace
from reconciler.model.access import NewToken, Role, Token


class AccessOperations(Workspace):
    def create_token(
        self,
        name: str,
        role: Role | str = Role.VIEWER,
        monitors: Iterable[str] = (),
        owners: Iterable[str] = (),
    ) -> NewToken:
        """Make a token. The result holds its secret, which cannot be looked up again.

        Given name patterns in `monitors`, or `owners`, it covers only monitors that match one.
        """
        from reconciler.app import tokens

        return tokens.create(self, name, role, monitors, owners)

    def tokens(self) -> list[Token]:
        """The stored tokens, in order of name."""
        from reconciler.app import tokens

        return tokens.listed(self)

    def revoke_token(self, name: str) -> Token:
        """Refuse the token from now on, and log out the browsers that logged in with it."""
        from reconciler.app import tokens

        return tokens.revoke(self, name)
