"""The command line. Commands are thin and import late, so that `--help` answers at once."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import typer

from vetcasa.cli.app import build_app
from vetcasa.cli.progress import one_line
from vetcasa.core.errors import InputError

BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    _tune_process()
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        return build_app(arguments[0])(arguments, prog_name="vetcasa", standalone_mode=False) or 0
    except InputError as error:
        return _refuse(str(error))
    except typer.TyperException as error:
        _withdraw_earlier(arguments)
        command = getattr(getattr(error, "ctx", None), "command_path", "vetcasa")
        return _refuse(f"{error.format_message().rstrip('.')}; see '{command} --help'")
    except MemoryError:
        return _refuse(f"{arguments[0]}: ran out of memory; use a smaller input, or free some")
    except OSError as error:
        source = error.filename or arguments[0]
        remedy = "check the path, its permissions and the free space"
        return _refuse(str(InputError(source, error.strerror or str(error), remedy)))


def _withdraw_earlier(arguments: Sequence[str]) -> None:
    """A command that was mistyped must not leave the last sample's result looking like its own."""
    outs = [
        after if word == "--out" else word.removeprefix("--out=")
        for word, after in pairwise([*arguments, ""])
        if word == "--out" or word.startswith("--out=")
    ]
    if arguments[0] not in ("analyze", "measure", "morphology", "batch") or not any(outs[-1:]):
        return
    from vetcasa.reporting import batch_table, folder, locking

    withdraw = batch_table.withdraw_table if arguments[0] == "batch" else folder.begin_results
    # The mistyping is what the user must hear of first.
    with suppress(InputError, OSError), locking.holding_results(Path(outs[-1])):
        withdraw(Path(outs[-1]))


def _tune_process() -> None:
    # NumPy and OpenCV each start a BLAS pool on import, whose idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Its TIFF reader would print a line for each unknown tag on each page.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # Pydantic would read every installed package's metadata, in search of plug-ins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console in ASCII cannot show µ
        sys.stdout.reconfigure(errors="backslashreplace")
    # The collector would walk the libraries' objects again and again as they load, and at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _refuse(message: str) -> int:
    print(one_line(f"vetcasa: {message}"), file=sys.stderr)
    return BAD_INPUT
