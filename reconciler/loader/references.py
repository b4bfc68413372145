"""Checks the names by which one declaration refers to another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from reconciler.loader.drafts import Draft
from reconciler.model.addresses import Address, Catalogs, name_parts
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.errors import BindError, did_you_mean
from reconciler.model.origins import Origin
from reconciler.model.problems import FieldPath

T = TypeVar("T")


@dataclass
class Group(Generic[T]):
    """Everything of one kind. A faulty thing has an origin and no spec."""

    label: str
    specs: dict[str, T] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)

    def look_up(self, draft: Draft, at: FieldPath, name: str) -> T | None:
        """A faulty thing has been reported already, so what uses it fails in silence."""
        if name not in self.origins:
            hint = did_you_mean(name, self.origins)
            if "://" in name or "${" in name:
                draft.refuse(f"Expected the name of a declared {self.label}, not its URL.", at)
            else:
                draft.refuse(f"There is no {self.label} '{name}'.{hint}", at)
        elif name not in self.specs:
            draft.is_sound = False
        return self.specs.get(name)


def check_address(
    draft: Draft,
    pattern: tuple[str, ...],
    resolve: Callable[[str, Catalogs], Address],
    catalogs: Group[CatalogSpec],
) -> None:
    for at, name in draft.texts(*pattern):
        try:
            if catalog := resolve(name, catalogs.specs).catalog:
                draft.depend_on(catalogs.origins[catalog])
        except BindError as error:
            faulty = {key.lower() for key in catalogs.origins.keys() - catalogs.specs.keys()}
            if faulty.intersection(name_parts(name.lower())[:1]):
                draft.is_sound = False
            else:
                draft.refuse(str(error), at)
