"""What a route asks of its caller. One that asks nothing is for unlimited admins alone."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant

from reconciler.app.access import Access
from reconciler.model.access import Caller, ForbiddenError, Role


@dataclass(frozen=True)
class Needs:
    """A limited token gets in if it covers the monitor that the path has as `{name}`."""

    role: Role
    #: The route applies the token's limits itself, so every limited token gets in.
    filters: bool = False

    def __call__(self, request: Request) -> Access:
        caller: Caller = request.state.caller
        caller.require(self.role)
        access = Access(caller, request.app.state.reconciler.acting_as(f"token {caller.name}"))
        if caller.limited and not self.filters:
            if "name" not in request.path_params:
                raise caller.beyond_limits("the installation as a whole")
            access.monitor(request.path_params["name"])
        return access


Viewer = Annotated[Access, Depends(Needs(Role.VIEWER))]
Operator = Annotated[Access, Depends(Needs(Role.OPERATOR))]
Admin = Annotated[Access, Depends(Needs(Role.ADMIN))]
FilteringViewer = Annotated[Access, Depends(Needs(Role.VIEWER, filters=True))]
FilteringOperator = Annotated[Access, Depends(Needs(Role.OPERATOR, filters=True))]
FilteringAdmin = Annotated[Access, Depends(Needs(Role.ADMIN, filters=True))]


async def deny_by_default(request: Request) -> None:
    """A dependency of the whole application, so that no route can forget it."""
    caller: Caller | None = request.state.caller  # None on a public path
    if caller is None or _states_its_needs(request.scope["route"].dependant):
        return
    if caller.limited or not caller.may(Role.ADMIN):
        raise ForbiddenError("This needs an admin token that covers every monitor.")


def _states_its_needs(dependant: Dependant) -> bool:
    return isinstance(dependant.call, Needs) or any(map(_states_its_needs, dependant.dependencies))
