"""Results as plain text, for a printer or a terminal. Neither answers."""

from functools import partial

from vetcasa.release.record import Record
from vetcasa.reporting.slip import change_lines, slip_lines
from vetcasa.serial_link.delivery import Delivery
from vetcasa.serial_link.settings import SerialSettings

_LOOK_ALIKES = {"µ": "u", "²": "2", "×": "x", "÷": "/", "–": "-", "−": "-", "°": " deg"}
_FEED_LINES = 4
"""Bring the last line past a receipt printer's tear bar."""


class TextMode:
    def __init__(self, delivery: Delivery, settings: SerialSettings, lab_name: str) -> None:
        self._delivery, self._settings, self._lab_name = delivery, settings, lab_name
        self._is_printing = False

    def hear(self, data: bytes) -> None:
        pass

    def say(self, now_s: float) -> bytes:
        if self._is_printing:
            self._is_printing = False
            self._delivery.arrived()
        if self._delivery.current is None:
            return b""
        self._is_printing = True
        return slip(self._delivery.current, self._settings, self._lab_name)


def slip(record: Record, settings: SerialSettings, lab_name: str) -> bytes:
    spell = partial(spelled, charset=settings.charset)
    if record.standing and record.standing.update:
        lines = change_lines(record, settings.columns, spell=spell)
    else:
        lines = slip_lines(record, settings.columns, lab_name=lab_name, spell=spell)
    # The first line is empty, to end what an unplug may have left of one.
    return "\r\n".join(["", *lines, *[""] * _FEED_LINES]).encode(settings.charset)


def spelled(text: str, charset: str, barred: bytes = b"") -> str:
    """Respell text in the charset, so that no name is lost and none can steer the device."""
    return "".join(_printable(char, charset, barred) for char in text)


def _printable(char: str, charset: str, barred: bytes) -> str:
    if char.isprintable() and char.encode(charset, "ignore") not in (b"", barred):
        return char
    return _LOOK_ALIKES.get(char) or char.encode("unicode_escape").decode()
