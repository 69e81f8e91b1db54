"""The command line. Commands are thin and import late, so that `--help` answers at once."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import typer

from vetcasa.cli.app import build_app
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
        command = getattr(getattr(error, "ctx", None), "command_path", "vetcasa")
        return _refuse(f"{error.format_message().rstrip('.')}; see '{command} --help'")
    except OSError as error:
        source = error.filename or arguments[0]
        remedy = "check the path, its permissions and the free space"
        return _refuse(str(InputError(source, error.strerror or str(error), remedy)))


def _tune_process() -> None:
    # NumPy and OpenCV each start a BLAS pool on import, whose idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The collector would walk the libraries' objects again and again as they load, and at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _refuse(message: str) -> int:
    line = "".join(char if char.isprintable() else " " for char in message)
    print(f"vetcasa: {line}", file=sys.stderr)
    return BAD_INPUT
