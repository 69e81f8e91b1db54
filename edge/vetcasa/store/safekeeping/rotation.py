"""The automatic backups: numbered ZIP files of the database, of which the newest few are kept."""

import re
import shutil
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from vetcasa.core.files import make_folder, sync
from vetcasa.store.database import FILE_NAME
from vetcasa.store.store import Store

KEPT = 5
EVERY_S = 6 * 3600


class Mark(BaseModel):
    """What a backup knows. It is the ZIP file's comment."""

    analyzer: str
    changes: int
    journal: int
    floor: tuple[int, int]
    """It differs after every restore or recovery."""

    @classmethod
    def of(cls, store: Store, analyzer: str) -> "Mark":
        changes, journal = (
            store.database.value(f"SELECT coalesce(max(id), 0) FROM {table}")
            for table in ("changes", "journal")
        )
        return cls(analyzer=analyzer, changes=changes, journal=journal, floor=store.numbers.floor())


@dataclass(frozen=True)
class Automatic:
    path: Path
    number: int
    mark: Mark


def list_backups(folder: Path) -> list[Automatic]:
    """List the automatic backups in a folder that can be opened, oldest first."""
    found = []
    for path in filter(Path.is_file, folder.glob("*.zip")):
        if number := re.fullmatch(r"[^.]*_(\d+)", path.stem):
            with suppress(zipfile.BadZipFile, ValueError), zipfile.ZipFile(path) as archive:
                mark = Mark.model_validate_json(archive.comment)
                found.append(Automatic(path, int(number[1]), mark))
    return sorted(found, key=lambda each: each.number)


def is_due(folder: Path, now: Mark) -> bool:
    """Tell whether the store has changed since the folder's last backup, and that is old."""
    if not (own := _own(folder, now)):
        return bool(now.changes or now.journal)
    last = own[-1]
    is_old = abs(time.time() - last.path.stat().st_mtime) >= EVERY_S
    return last.mark != now and (is_old or last.mark.floor != now.floor)


def add_backup(store: Store, folder: Path, stem: str, mark: Mark) -> None:
    """Write the next backup of a store that has been checked, and remove the oldest."""
    own = _own(folder, mark)
    number = 1 + max((each.number for each in list_backups(folder)), default=0)
    scratch = folder / f".{stem}.part"
    shutil.rmtree(scratch, ignore_errors=True)
    make_folder(scratch)
    try:
        with zipfile.ZipFile(
            written := scratch / "backup.zip", "w", strict_timestamps=False
        ) as archive:
            archive.comment = mark.model_dump_json().encode()
            write_database(store, archive, scratch)
        sync(written)
        written.replace(folder / f"{stem}_{number:06}.zip")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    sync(folder)
    for each in own[: 1 - KEPT]:
        each.path.unlink()


def write_database(store: Store, archive: zipfile.ZipFile, scratch: Path) -> None:
    """Put a copy of the database into an archive, by way of an empty folder."""
    store.database.copy_to(copy := scratch / FILE_NAME)
    archive.write(copy, FILE_NAME, zipfile.ZIP_DEFLATED, compresslevel=1)


def _own(folder: Path, mark: Mark) -> list[Automatic]:
    """A stick may go from one analyzer to another."""
    return [each for each in list_backups(folder) if each.mark.analyzer == mark.analyzer]
