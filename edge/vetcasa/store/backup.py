"""A data folder as one ZIP file, and back."""

import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.files import make_folder, replacing, sync
from vetcasa.store.database import FILE_NAME, LOG_ENDS, DamagedError, how_to_recover
from vetcasa.store.footage import FOLDER, SCRATCH
from vetcasa.store.lock import LOCK_NAME, holding
from vetcasa.store.safekeeping.checking import check_not_behind, check_whole
from vetcasa.store.safekeeping.rotation import write_database
from vetcasa.store.store import BACKUPS, DAMAGED, INBOX, Store, is_data_folder

RESTORED = "restored"
"""The state of a store that has yet to take in the results delivered since its backup."""


def back_up(store: Store, path: Path, *, with_footage: bool = True) -> None:
    """Write the data folder to a ZIP file, unless it is damaged. The service may run meanwhile."""
    if store.folder.resolve() in path.resolve().parents:
        raise InputError(path, "is inside the data folder", "put the backup on another disk")
    check_whole(store)
    check_not_behind(store)
    left_out = {SCRATCH, LOCK_NAME, BACKUPS, DAMAGED, *(FILE_NAME + end for end in ("", *LOG_ENDS))}
    left_out |= set() if with_footage else {FOLDER, INBOX}
    with replacing(path) as scratch, tempfile.TemporaryDirectory(dir=scratch.parent) as folder:
        with zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            write_database(store, archive, Path(folder))
            for file in sorted(store.folder.rglob("*")):
                name = file.relative_to(store.folder)
                if name.parts[0] not in left_out and file.is_file():
                    with suppress(FileNotFoundError):  # the service made room
                        archive.write(file, name)
        sync(scratch)
    sync(path.parent)


def restore(path: Path, folder: Path) -> int:
    """Unpack a backup where there is no store yet. Returns the number of samples in it."""
    with holding(folder):
        if any(each.name not in (LOCK_NAME, SCRATCH) for each in folder.iterdir()):
            remedy = "move it aside, and restore again"
            if is_data_folder(folder):  # moved aside, it would take its later results with it
                recovering = how_to_recover(folder, "--backup", path.absolute())
                remedy = f"give an empty folder or, to keep this one's later results, {recovering}"
            raise InputError(folder, "is not empty", remedy)
        unpacked = folder / SCRATCH
        shutil.rmtree(unpacked, ignore_errors=True)
        try:
            count = _unpack(path, unpacked)
            # The database goes last: with it there, the restore is whole.
            for each in sorted(unpacked.iterdir(), key=lambda each: each.name == FILE_NAME):
                each.rename(folder / each.name)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
        sync(folder)
    return count


def _unpack(path: Path, folder: Path) -> int:
    refusal = InputError(path, "is not a whole vetcasa backup", "copy it again")
    make_folder(folder)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
                raise InputError(path, "is larger than the free space", "free the disk")
            archive.getinfo(FILE_NAME)
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise refusal from error
    try:
        with Store(folder) as store:
            check_whole(store)
    except DamagedError as error:
        remedy = "restore an earlier one"
        raise InputError(path, f"{error.source}: {error.cause}", remedy) from error
    with Store(folder) as store:
        database = store.database
        database.set_state(RESTORED, "")
        store.numbers.skip()
        store.clock.forget_correction()
        store.footage.recount()
        count = database.value("SELECT count(latest) FROM samples")
    for each in folder.rglob("*"):
        sync(each)
    return int(count)
