"""The `[serial]` table of the analyzer's configuration."""

import errno
import os
from typing import Literal

import serial
from pydantic import Field, model_validator

from vetcasa.core.errors import UnavailableError
from vetcasa.core.settings import Checked

Encoding = Literal[
    "ascii", "utf-8", "latin-1", "cp437", "cp850", "cp866", "cp1250", "cp1251", "cp1252", "cp1253"
]
_PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}


class SerialSettings(Checked):
    port: str = Field(min_length=1, pattern=r"^[^\x00]+$")
    mode: Literal["line", "text", "astm"] = "line"
    baud: int = Field(default=9600, ge=300, le=4_000_000)
    data_bits: Literal[7, 8] = 8
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    flow: Literal["none", "rtscts", "xonxoff"] = "none"
    encoding: Encoding | None = None
    """Of text and ASTM. The line protocol is JSON, which has its own rule."""
    columns: int = Field(default=40, ge=24, le=200)
    """Of the printer or terminal."""

    @model_validator(mode="after")
    def _fits_the_line(self) -> "SerialSettings":
        if self.data_bits == 7 and self.charset != "ascii":
            raise ValueError("7 data bits carry only the encoding ascii")
        return self

    @property
    def charset(self) -> str:
        usual = "latin-1" if self.mode == "astm" and self.data_bits == 8 else "ascii"
        return self.encoding or usual

    def open(self, read_s: float = 0, write_s: float = 0) -> serial.Serial:
        """Open the port, locked, because two readers would each get some of the bytes."""
        return serial.Serial(
            self.port,
            self.baud,
            bytesize=self.data_bits,
            parity=_PARITIES[self.parity],
            stopbits=self.stop_bits,
            rtscts=self.flow == "rtscts",
            xonxoff=self.flow == "xonxoff",
            timeout=read_s,
            write_timeout=write_s,
            exclusive=True,
        )

    def unusable(self, error: Exception) -> UnavailableError:
        """Return the error to show when opening, reading or writing failed."""
        number = getattr(error, "errno", None)
        if number == errno.EAGAIN:
            return UnavailableError(self.port, "another program has the port", "close that one")
        cause = f"the serial port cannot be used ({os.strerror(number) if number else error})"
        return UnavailableError(self.port, cause, "check its plug, its name and its permissions")
