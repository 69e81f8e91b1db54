"""The SQLite file. A transaction is on the disk when its block ends."""

import os
import shlex
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.store.schema import MIGRATIONS

FILE_NAME = "vetcasa.sqlite"
LOG_ENDS = ("-wal", "-shm")
READER_WAIT_MS = 500
WRITER_WAIT_MS = 5000
"""As `sqlite3.connect` sets it."""
# The log is copied into the file at every commit, so that no result lives in the log alone.
_PRAGMAS = "journal_mode = WAL", "synchronous = FULL", "wal_autocheckpoint = 1", "foreign_keys = ON"


class DamagedError(UnavailableError):
    """Part of the store cannot be read, and trying again will not help."""


def how_to_recover(folder: Path, *options: str | Path) -> str:
    """Return the whole command, since without `--data-dir` it would rebuild another store."""
    words = map(str, ("--data-dir", folder.absolute(), *options))
    return f"stop the service and run: vetcasa samples recover {shlex.join(words)}"


class Database:
    """A connection that threads may share. `changed` is notified after each transaction."""

    def __init__(self, path: Path, *, is_for_reading: bool = False) -> None:
        self.path = path
        self.remedy = how_to_recover(path.parent)
        """What to do about damage."""
        self.changed = threading.Condition()
        self.damage: dict[str, InputError] = {}
        """What has been found damaged, by its name."""
        self._has_slow_reader = False
        with ExitStack() as stack, self._faults():
            if is_for_reading and not all(os.access(p, os.W_OK) for p in (path, path.parent)):
                # SQLite must write beside the file to read its log, and in it to migrate it.
                path = copy_files(path, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            stack.callback(self._connection.close)
            self._migrate()
            self._opened = stack.pop_all()

    def _migrate(self) -> None:
        version = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            cause = f"has schema {version}, from a later vetcasa than this one"
            raise InputError(self.path, cause, "install the later version again")
        for pragma in _PRAGMAS:
            self.rows(f"PRAGMA {pragma}")
        with self._faults():
            for number, step in enumerate(MIGRATIONS[version:], version + 1):
                script = f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT"
                self._connection.executescript(script)

    def close(self) -> None:
        with self.changed:
            self._opened.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.changed, self._faults():
            try:
                return self._connection.execute(query, values).fetchall()
            except (OverflowError, UnicodeEncodeError) as error:
                cause = "holds a number that is too large, or text that is not Unicode"
                raise InputError("request", cause, "correct it") from error

    def value(self, query: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        return next((row[0] for row in self.rows(query, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block all or nothing. Inside another transaction, it is part of that one."""
        with self.changed:
            if self._connection.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
                self.rows("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise
            self.checkpoint()
            self.changed.notify_all()

    def checkpoint(self) -> None:
        """Copy into the file what a reader on another connection has kept in the log.

        It waits a moment for the reader, but only once for a slow one, such as a backup.
        """
        with self.changed, suppress(UnavailableError):  # it is safe in the log meanwhile
            self.rows(f"PRAGMA busy_timeout = {0 if self._has_slow_reader else READER_WAIT_MS}")
            try:
                self._has_slow_reader = bool(self.value("PRAGMA wal_checkpoint(FULL)"))
            finally:
                self.rows(f"PRAGMA busy_timeout = {WRITER_WAIT_MS}")

    @property
    def writes(self) -> int:
        """How many rows have changed since it was opened."""
        return self.value("SELECT total_changes()")

    def state(self, name: str) -> str | None:
        return self.value("SELECT content FROM state WHERE name = ?", name)

    def set_state(self, name: str, content: str | None) -> None:
        with self.transaction():
            self.rows("DELETE FROM state WHERE name = ?", name)
            if content is not None:
                self.rows("INSERT INTO state VALUES (?, ?)", name, content)

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy, even while another process writes."""
        self.rows("VACUUM INTO ?", str(path))

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            remedy = "check the disk's free space and permissions, and try again"
            raise UnavailableError(self.path, str(error), remedy) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are our own mistakes
                raise
            raise DamagedError(self.path, str(error), self.remedy) from error


def copy_files(path: Path, folder: Path) -> Path:
    """Copy a database that nobody is writing, with its log, into a folder. Returns the copy."""
    for source in (path, path.with_name(f"{path.name}-wal")):
        if source.exists():
            shutil.copyfile(source, folder / source.name)
    return folder / path.name
