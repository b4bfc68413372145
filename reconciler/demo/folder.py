"""The folder that the demo lives in: a project like any other, with the example specs."""

import shutil
from pathlib import Path

from reconciler.model.errors import ConflictError

SPECS, LAKE, HOME, REPORT = "specs", "lake", ".reconciler", "orders.html"

_MARKER = ".reconciler-demo"


def prepare(folder: Path) -> None:
    """Start afresh in a new or empty folder, or in the demo's own. Other files there stay."""
    marker = folder / _MARKER
    if not marker.exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ConflictError(f"{folder} exists and is not the demo's. Choose another with --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(f"`reconciler demo` replaces {SPECS}, {LAKE} and {HOME} in this folder.\n")
    for name in (SPECS, LAKE, HOME):
        if (folder / name).exists():
            shutil.rmtree(folder / name)
    # Contents only: an installed package may be read-only, and these are for editing.
    (folder / SPECS).mkdir()
    for example in examples().glob("*.yaml"):
        shutil.copyfile(example, folder / SPECS / example.name)


def examples() -> Path:
    """A wheel carries them in this package. A checkout has them at its root."""
    package = Path(__file__).parent
    return package / SPECS if (package / SPECS).is_dir() else package.parents[1] / SPECS
