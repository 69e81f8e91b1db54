"""Progress of long work, on standard error."""

import sys
import time
from pathlib import Path
from types import TracebackType

from typer import format_filename

QUIET_S = 1.0
TERMINAL_INTERVAL_S = 0.2
LOG_INTERVAL_S = 10.0


def one_line(text: str) -> str:
    """Make text safe for one line of a terminal. A file's name may hold control codes."""
    return "".join(char if char.isprintable() else " " for char in text)


class ProgressLine:
    """A progress line, called with a label and the frames done. Quick work shows nothing."""

    def __init__(self, unit: str = "frame") -> None:
        self._unit, self._terminal = unit, sys.stderr.isatty()
        self._due_s = time.monotonic() + (QUIET_S if self._terminal else LOG_INTERVAL_S)
        self._shown = False

    def __call__(self, label: str, done: int, total: int | None) -> None:
        now_s = time.monotonic()
        if now_s < self._due_s:
            return
        self._due_s = now_s + (TERMINAL_INTERVAL_S if self._terminal else LOG_INTERVAL_S)
        share = f" of {total:,} ({done / total:.0%})" if total and done <= total else ""
        line = one_line(f"{label}: {self._unit} {done:,}{share}")
        sys.stderr.write(f"\r{line}\x1b[K" if self._terminal else f"{line}\n")
        sys.stderr.flush()
        self._shown = True

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._terminal and self._shown:
            sys.stderr.write("\r\x1b[K")


def wrote_result(out: Path) -> str:
    others = (
        "result.html and its other files" if (out / "result.html").exists() else "its other files"
    )
    return f"Wrote {format_filename(out / 'result.json')}, with {others} beside it"
