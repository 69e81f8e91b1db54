"""One writer for each data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vetcasa.core.errors import BusyError
from vetcasa.core.files import make_folder

LOCK_NAME = "lock"


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Lock the data folder. The system lets go when the process dies, however it dies."""
    make_folder(folder)
    with (folder / LOCK_NAME).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            cause = "is in use by a running vetcasa"
            raise BusyError(folder, cause, "stop that one, or give another --data-dir") from error
        yield
