"""The host's end of the line protocol."""

import itertools
import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import serial

from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.serial_link.lines import MAX_COMMAND_BYTES, MAX_REPLY_BYTES, Line, LineReader
from vetcasa.serial_link.port import PORT_ERRORS
from vetcasa.serial_link.settings import SerialSettings

Content = dict[str, Any]
POLL_S = 0.05
BITS_PER_BYTE = 12
"""At most, with parity and two stop bits."""


class RefusedError(InputError):
    """The analyzer answered ERROR."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__("analyzer", message, "")
        self.code = code

    def __str__(self) -> str:
        return self.cause


class Host:
    """The host's end. It repeats each command until answered, across unplugs and restarts.

    `on_result` is given each result that the analyzer sends, perhaps more than once, and must
    have stored it when it returns. Without it, results stay in the analyzer's outbox.
    `timeout_s` is how long the analyzer may say nothing about a command.
    """

    def __init__(
        self,
        port: str | SerialSettings,
        *,
        on_result: Callable[[Content], None] | None = None,
        timeout_s: float = 30,
        repeat_s: float = 1,
    ) -> None:
        self._settings = SerialSettings(port=port) if isinstance(port, str) else port
        self._on_result, self._timeout_s, self._repeat_s = on_result, timeout_s, repeat_s
        self._reader = LineReader(MAX_REPLY_BYTES)
        self._heard: deque[Line] = deque()
        self._is_in_a_line = False
        self._numbers = itertools.count(1)
        self._session: str | None = None
        self._serial: serial.Serial | None = None
        self._fault: UnavailableError | None = None

    def __enter__(self) -> "Host":
        self._open()
        if self._fault:
            raise self._fault
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, verb: str, /, **content: Any) -> Content:
        """Send a command, and return the content of OK. Raises `RefusedError` for ERROR."""
        tag = f"{self._greet()}.{next(self._numbers)}"
        return self._exchange(Line.of(tag, verb.upper(), content))

    def listen(self, seconds: float) -> None:
        """Pass results to `on_result` for this long."""
        self._greet()
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self._next()

    def _greet(self) -> str:
        if self._session is None:
            self._session = str(self._exchange(Line("hello.1", "HELLO"))["session"])
        return self._session

    def _exchange(self, command: Line) -> Content:
        raw = bytes(command)
        if len(raw) > MAX_COMMAND_BYTES:
            raise InputError(command.verb, f"is over {MAX_COMMAND_BYTES} bytes", "shorten it")
        sending_s = len(raw) * BITS_PER_BYTE / self._settings.baud
        self._write(raw)
        sent_s = time.monotonic() + sending_s
        repeat_at_s, give_up_s = sent_s + self._repeat_s, sent_s + self._timeout_s
        while (now_s := time.monotonic()) < give_up_s:
            if now_s >= repeat_at_s and not self._is_in_a_line:  # that may be a long answer
                self._write(raw)
                repeat_at_s = now_s + sending_s + self._repeat_s
            if (reply := self._next()) is None or reply.tag != command.tag:
                continue
            if reply.verb == "OK":
                return dict(json.loads(reply.body))
            if reply.verb == "ERROR":
                error = json.loads(reply.body)
                raise RefusedError(error["code"], error["message"])
            if reply.verb == "WAIT":
                give_up_s = now_s + sending_s + self._timeout_s
        cause = f"no answer to {command.verb} in {self._timeout_s:g} s"
        remedy = "check the cable, the speed and the analyzer's mode, then ask for its status"
        raise self._fault or UnavailableError(self._settings.port, cause, remedy)

    def _next(self) -> Line | None:
        if not self._heard:
            data = self._read()
            self._is_in_a_line = bool(data) and b"\n" not in data
            self._heard.extend(filter(None, self._reader.feed(data)))
        line = self._heard.popleft() if self._heard else None
        if line and line.verb == "RESULT" and self._on_result:
            self._on_result(json.loads(line.body))
            self._write(bytes(Line(line.tag, "ACK")))
        return line

    def _read(self) -> bytes:
        try:
            if port := self._open():
                return port.read(max(port.in_waiting, 1))
        except PORT_ERRORS as error:
            self._lost(error)
        time.sleep(POLL_S)
        return b""

    def _write(self, raw: bytes) -> None:
        try:
            if port := self._open():
                port.write(raw)
        except PORT_ERRORS as error:
            self._lost(error)

    def _open(self) -> serial.Serial | None:
        if self._serial is None:
            try:
                self._serial, self._fault = self._settings.open(POLL_S, self._timeout_s), None
            except PORT_ERRORS as error:
                self._lost(error)
        return self._serial

    def _lost(self, error: Exception) -> None:
        self._fault = self._settings.unusable(error)
        self.close()

    def close(self) -> None:
        port, self._serial = self._serial, None
        if port is not None:
            port.close()
