"""An open port that never makes its caller wait, whatever the other end does."""

import contextlib
import os
import termios

from vetcasa.serial_link.settings import SerialSettings

PORT_ERRORS = (OSError, ValueError, termios.error)
"""pyserial raises ValueError for a speed that the adapter lacks, and lets termios.error through."""


class Port:
    def __init__(self, settings: SerialSettings) -> None:
        self._serial = settings.open()
        self.unwritten = b""

    def fileno(self) -> int:
        return self._serial.fileno()

    def read(self) -> bytes:
        return self._serial.read(4096)

    def write(self, data: bytes = b"") -> None:
        """Write what fits, and keep the rest for later calls. pyserial's own would spin."""
        self.unwritten += data
        if self.unwritten:
            with contextlib.suppress(BlockingIOError):
                self.unwritten = self.unwritten[os.write(self.fileno(), self.unwritten) :]

    @property
    def is_drained(self) -> bool:
        return not self.unwritten and not self._serial.out_waiting

    def close(self) -> None:
        with contextlib.suppress(*PORT_ERRORS):
            if self._serial.out_waiting:  # or Linux would wait up to 30 s for them to leave
                self._serial.reset_output_buffer()
        with contextlib.suppress(*PORT_ERRORS):
            self._serial.close()
