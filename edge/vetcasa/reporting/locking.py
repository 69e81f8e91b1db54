"""One run at a time for each folder of results."""

import fcntl
import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from vetcasa.core.errors import BusyError
from vetcasa.reporting.folder import check_writable

P = ParamSpec("P")
T = TypeVar("T")

_held: set[tuple[int, Path]] = set()
"""By thread, since one call may make another into its own folder."""


@contextmanager
def holding_results(out: Path) -> Iterator[None]:
    """Lock a folder of results. Raises `BusyError` if another run has it.

    The lock is on the folder itself, so it leaves no file, and ends when the process does.
    """
    if (own := (threading.get_ident(), out.resolve())) in _held:
        yield
        return
    check_writable(out)
    made = [path for path in (out, *out.parents) if not path.exists()]
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(out, os.O_RDONLY))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            remedy = "wait for it, or choose another --out"
            raise BusyError(out, "is being written by another run", remedy) from error
        except OSError:  # some network disks cannot lock a folder
            pass
        stack.callback(_remove_if_empty, made)
        _held.add(own)
        stack.callback(_held.remove, own)
        yield


def holds_out(call: Callable[P, T]) -> Callable[P, T]:
    """Make a call hold the folder in its keyword `out`, if that is given, until it returns."""

    @functools.wraps(call)
    def holding(*arguments: P.args, **keywords: P.kwargs) -> T:
        if (out := keywords.get("out")) is None:
            return call(*arguments, **keywords)
        with holding_results(Path(cast(str, out))):
            return call(*arguments, **keywords)

    return holding


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
