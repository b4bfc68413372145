"""The settings that every use case starts from, and the state that they lead to."""

import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from reconciler.model.errors import ReconcilerError

if TYPE_CHECKING:
    from reconciler.store.database import Database

_STATE_FILE = "state.db"
_OPENING = threading.Lock()


class Workspace:
    """One specs directory and one state. Making one touches neither.

    A setting that is left out comes from its `RECONCILER_*` variable, or else is the default.
    Threads may share a workspace, and a pickled one opens the state afresh in its new process.
    """

    def __init__(
        self,
        specs: str | os.PathLike[str] | None = None,
        home: str | os.PathLike[str] | None = None,
        state: str | None = None,
        target: str | None = None,
        variables: Mapping[str, str] | None = None,
        cluster: str | None = None,
        callback_modules: Iterable[str] | None = None,
        actor: str | None = None,
    ) -> None:
        self.specs = _absolute(specs or _setting("SPECS") or "specs")
        self.home = _absolute(home or _setting("HOME") or ".reconciler")
        #: A database URL, which may hold a password. None means SQLite in the home.
        self.state = state or _setting("STATE")
        self.target = target or _setting("TARGET")
        self.variables = dict(variables or {})
        self.cluster = cluster or _setting("CLUSTER")
        modules = callback_modules or _setting("CALLBACK_MODULES") or ()
        self.callback_modules = tuple(
            modules.replace(",", " ").split() if isinstance(modules, str) else modules
        )
        #: Who the audit log says did it.
        self.actor = actor or _setting("ACTOR") or _user_name()
        self._database: Database | None = None

    @property
    def database(self) -> "Database":
        """The state, created or migrated on first use."""
        with _OPENING:
            if self._database is None:
                from reconciler.store.database import Database

                if self.state is None:
                    self._make_home()
                self._database = Database(self.state or self.home / _STATE_FILE)
            return self._database

    @property
    def has_state(self) -> bool:
        """False where using `database` would create the default state."""
        return self.state is not None or (self.home / _STATE_FILE).exists()

    def acting_as(self, actor: str) -> Self:
        """The same workspace and connections, with changes audited under another name."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _database=self.database, actor=actor)
        return other

    def close(self) -> None:
        """Close the idle connections to the state. Using the workspace again opens new ones."""
        if self._database is not None:
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_database": None}

    def _make_home(self) -> None:
        try:
            with suppress(FileExistsError):
                self.home.mkdir(parents=True)
                # The default home lies in the user's checkout, and holds values from their data.
                (self.home / ".gitignore").write_text("*\n")
        except OSError as error:
            raise ReconcilerError(f"Cannot create the home {self.home}: {error.strerror}") from None


def _setting(name: str) -> str | None:
    return os.environ.get(f"RECONCILER_{name}") or None


def _absolute(path: str | os.PathLike[str]) -> Path:
    # Symlinks stay as named: git-sync swaps the one that leads to the specs.
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _user_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under an id that has no name
        return f"uid {os.getuid()}"
