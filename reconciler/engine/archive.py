"""A monitor's output: the manifests and packs in its summaries folder, and its metric tables."""

import base64
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa

from reconciler.engine.manifest import FORMAT, Manifest, Publication
from reconciler.engine.packs import pack_name
from reconciler.lake.errors import MissingFileError
from reconciler.lake.location import Location
from reconciler.lake.output import OutputTable
from reconciler.lake.selection import Replace
from reconciler.lake.staging import StagedFile
from reconciler.lake.storage import Storage
from reconciler.model.errors import ReconcilerError

PROFILE, DRIFT = "profile", "drift"

_MANIFEST = re.compile(r"manifest-(?P<generation>\d{12})-[0-9a-f]{8}\.json")
_OURS = re.compile(rf"{_MANIFEST.pattern}|[0-9a-f]{{16}}\.arrow")


class Archive:
    def __init__(self, summaries: Location, profile: Location, drift: Location) -> None:
        self.storage = Storage(summaries)
        self.tables = {PROFILE: OutputTable(profile, PROFILE), DRIFT: OutputTable(drift, DRIFT)}
        self._latest: tuple[str, bytes] | None = None

    def load(self, name: str | None) -> Manifest | None:
        """The manifest that the state names or, failing that, the newest that is whole.

        A manifest is written after all that it refers to, so any of them is a sound place to
        start from. That is how a monitor whose state was lost finds its history again.
        """
        if name and (named := self._read(name)):
            return named
        names = [entry.name for entry in self.storage.list() if _MANIFEST.fullmatch(entry.name)]
        adopted = next(filter(None, map(self._read, reversed(names))), None)
        # To the state, all of its windows are news.
        return adopted and adopted.but(monitor_version=None)

    def save(self, manifest: Manifest) -> str:
        """Returns its name. The manifest that was last read or written is not written again."""
        content = manifest.model_dump_json().encode()
        if self._latest and self._latest[1] == content:
            return self._latest[0]
        latest = self._latest and _MANIFEST.match(self._latest[0])
        generation = int(latest["generation"]) + 1 if latest else 0
        name = f"manifest-{generation:012}-{zlib.crc32(content):08x}.json"
        self.storage.write(name, content)
        self._latest = name, content
        return name

    def rows(
        self, manifest: Manifest, kind: str, columns: Sequence[str], equal: Mapping[str, object]
    ) -> pa.Table:
        """A metric table's rows as they are once `manifest` is published."""
        table = self.tables[kind]
        if (table.published() or 0) >= manifest.sequence:
            return table.read(columns, equal)
        return table.preview(*_contents(manifest.publications[kind]), columns, equal)

    def publish(self, manifest: Manifest) -> None:
        def publish_to(kind: str) -> None:
            self.tables[kind].publish(manifest.sequence, *_contents(manifest.publications[kind]))

        with ThreadPoolExecutor() as pool:
            list(pool.map(publish_to, manifest.publications))

    def catch_up(self, manifest: Manifest | None) -> set[int]:
        """Finish the publication of a run that died, and say which sequences the tables are at."""
        published = self._published()
        if manifest and min(published) == manifest.sequence - 1:
            with suppress(MissingFileError):
                self.publish(manifest)
            return self._published()
        return published

    def litter(self, manifest: Manifest, name: str) -> list[str]:
        """The files that the manifest in force does not need, in the order to delete them in."""
        needed = {name, *map(pack_name, manifest.packs())}
        ours = (entry.name for entry in reversed(self.storage.list()) if _OURS.match(entry.name))
        return [file for file in ours if file not in needed]

    def _published(self) -> set[int]:
        with ThreadPoolExecutor() as pool:
            return {each or 0 for each in pool.map(OutputTable.published, self.tables.values())}

    def _read(self, name: str) -> Manifest | None:
        try:
            content = self.storage.read(name).to_pybytes()
        except MissingFileError:
            return None
        if not name.endswith(f"-{zlib.crc32(content):08x}.json"):
            return None
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise ReconcilerError(
                f"{self.storage.location} was written by a newer release of reconciler. "
                "Upgrade to refresh this monitor."
            )
        self._latest = name, content
        return Manifest.model_validate(fields)


def publication(fields: pa.Schema, staged: Sequence[StagedFile], replace: Replace) -> Publication:
    return Publication(
        fields=base64.b64encode(fields.serialize()).decode(),
        staged=[file.to_json() for file in staged],
        replace=replace.to_json(),
    )


def _contents(publication: Publication) -> tuple[pa.Schema, list[StagedFile], Replace]:
    fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(publication.fields)))
    staged = [StagedFile.from_json(file) for file in publication.staged]
    return fields, staged, Replace.from_json(publication.replace)
