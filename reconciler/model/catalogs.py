"""Catalogs give tables names such as `main.sales.orders`, and hold the keys to their storage."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from reconciler.model import paths
from reconciler.model.base import Spec, Text
from reconciler.model.secrets import REFERENCE, mask, mask_options

StoragePath = Annotated[Text, AfterValidator(paths.normalise)]


class UnitySpec(Spec):
    """A Unity Catalog server that knows where each table is stored."""

    host: Text = Field(description="The server's address, such as https://acme.example.com.")
    token: Text | None = Field(
        default=None, repr=False, description="A bearer token, best given as ${env:NAME}."
    )

    @field_validator("host")
    @classmethod
    def _as_url(cls, host: str) -> str:
        if "@" in host:
            raise ValueError("Put credentials in 'token', not in the address.")
        is_url = "://" in host or REFERENCE.match(host)
        return (host if is_url else f"https://{host}").rstrip("/")


class CatalogSpec(Spec):
    """Maps `catalog.schema.table` to storage."""

    location: StoragePath | None = Field(
        default=None, description="A path or URI. Tables are at <location>/<schema>/<table>."
    )
    storage_options: dict[Text, str] = Field(
        default_factory=dict,
        repr=False,
        description="Credentials and settings for the object store. Use ${env:NAME} for secrets.",
    )
    tables: dict[Text, StoragePath] = Field(
        default_factory=dict, description="Tables that are elsewhere: schema.table to path or URI."
    )
    unity: UnitySpec | None = Field(
        default=None, description="Look tables up in Unity Catalog instead of under 'location'."
    )

    @field_validator("storage_options")
    @classmethod
    def _in_any_order(cls, options: dict[str, str]) -> dict[str, str]:
        return dict(sorted(options.items()))

    @field_validator("tables")
    @classmethod
    def _by_schema_and_table(cls, tables: dict[str, str]) -> dict[str, str]:
        folded: dict[str, str] = {}
        for name, path in tables.items():
            if name.count(".") != 1:
                raise ValueError(f"Write '{name}' as schema.table, without the catalog.")
            if folded.setdefault(name.lower(), path) != path:
                raise ValueError(f"'{name}' is listed twice. Table names ignore case.")
        return dict(sorted(folded.items()))

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not (self.location or self.tables or self.unity):
            raise ValueError("A catalog needs 'location', 'tables' or 'unity'.")
        return self

    def masked(self) -> dict[str, Any]:
        """`canonical`, fit to be shown."""
        shown = {**self.canonical(), "storage_options": mask_options(self.storage_options)}
        if self.unity and self.unity.token:
            shown["unity"]["token"] = mask(self.unity.token)
        return shown
