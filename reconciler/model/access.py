"""Who may do what over HTTP."""

from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from reconciler.model.base import LenientEnum
from reconciler.model.errors import ReconcilerError

#: It gives the daemon an admin token, which the audit log knows by this name, and a client its own.
TOKEN_VARIABLE = "RECONCILER_TOKEN"


class ForbiddenError(ReconcilerError):
    """The caller is known, and may not do this."""


class Role(LenientEnum):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


@dataclass(frozen=True)
class Caller:
    """What a token grants. With neither `monitors` nor `owners`, it covers every monitor."""

    name: str
    role: Role
    #: Patterns for monitors' names, such as `sales_*`.
    monitors: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()

    @property
    def limited(self) -> bool:
        return bool(self.monitors or self.owners)

    def may(self, role: Role) -> bool:
        ranks = list(Role)
        return ranks.index(self.role) >= ranks.index(role)

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise ForbiddenError(
                f"This needs the role {role}, and the token '{self.name}' has {self.role}."
            )

    def covers(self, name: str, owner: str | None = None) -> bool:
        if not self.limited or owner in self.owners:
            return True
        return any(fnmatchcase(name, pattern) for pattern in self.monitors)

    def beyond_limits(self, what: str) -> ForbiddenError:
        return ForbiddenError(
            f"The token '{self.name}' is limited to some monitors and does not cover {what}."
        )


@dataclass(frozen=True, kw_only=True)
class Token(Caller):
    """A stored token, without its secret."""

    created_by: str
    created_at: datetime


@dataclass(frozen=True, kw_only=True, repr=False)
class NewToken(Token):
    #: The secret. It is not stored, so this is the only time that it can be seen.
    token: str
