"""The thread that keeps the port open, and passes bytes between it and the chosen mode."""

import contextlib
import logging
import os
import select
import threading
import time
from typing import TYPE_CHECKING

from vetcasa.core.errors import InputError
from vetcasa.serial_link.astm_mode import AstmMode
from vetcasa.serial_link.commands import Commands
from vetcasa.serial_link.delivery import CHANNEL, Conversation, Delivery
from vetcasa.serial_link.line_mode import LineMode
from vetcasa.serial_link.port import PORT_ERRORS, Port
from vetcasa.serial_link.settings import SerialSettings
from vetcasa.serial_link.text_mode import TextMode

if TYPE_CHECKING:
    from vetcasa.station import Station

IDLE_TURN_S, SENDING_TURN_S = 0.1, 0.005
REOPEN_S = 0.25

log = logging.getLogger(__name__)


class SerialLink:
    """Serves the port while entered. An absent port is a `problem` until it appears."""

    def __init__(self, station: "Station", settings: SerialSettings) -> None:
        self._station, self._settings = station, settings
        self._delivery = Delivery(station.store.outbox(CHANNEL))
        self._commands = Commands(station, self._wake)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="serial", daemon=True)
        self._wake_lock = threading.Lock()
        self._port: Port | None = None
        self._fault: str | None = None
        self.heartbeat = 0

    def __enter__(self) -> "SerialLink":
        self._wakes = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._connect()  # opening discards input, so it comes before the service says "ready"
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._wake()
        with self._wake_lock:
            self._stopping.set()
        self._thread.join()
        self._commands.close()
        os.close(self._wakes)

    @property
    def problem(self) -> str | None:
        if self.heartbeat and not self._thread.is_alive():
            return f"{self._settings.port}: the serial link has stopped; see the log, and restart"
        if self._fault is None and self._delivery.is_overdue:
            cause = "results wait, as the other end does not take them"
            return f"{self._settings.port}: {cause}; check it, the cable and the speed"
        return self._fault

    def _wake(self) -> None:
        with self._wake_lock:  # a field's analysis may end after the link has
            if not self._stopping.is_set():
                os.eventfd_write(self._wakes, 1)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self.heartbeat += 1
            if self._port is None:
                self._stopping.wait(REOPEN_S)
                self._connect()
                continue
            self._advance()
            try:
                self._turn(self._port)
            except PORT_ERRORS as error:
                self._port.close()
                self._port = None
                self._lost(error)
        if self._port is not None:
            self._advance()  # so that a clean stop leads to no repeat
            self._port.close()

    def _connect(self) -> None:
        try:
            self._port = Port(self._settings)
        except PORT_ERRORS as error:
            self._lost(error)
        else:
            self._conversation = self._begin()
            self._note(None)

    def _begin(self) -> Conversation:
        if self._settings.mode == "astm":
            return AstmMode(self._delivery, self._settings.charset)
        if self._settings.mode == "text":
            return TextMode(self._delivery, self._settings, self._station.lab_name)
        return LineMode(self._commands, self._delivery)

    def _advance(self) -> None:
        try:
            self._delivery.advance()
        except InputError as error:
            self._note(str(error))
        else:
            self._note(None)

    def _turn(self, port: Port) -> None:
        port.write()
        is_sending = not port.is_drained
        if not is_sending and (said := self._conversation.say(time.monotonic())):
            port.write(said)
            is_sending = True
        wait_s = SENDING_TURN_S if is_sending else IDLE_TURN_S
        select.select([port.fileno(), self._wakes], [], [], wait_s)
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self._wakes)
        self._conversation.hear(port.read())

    def _lost(self, error: Exception) -> None:
        self._note(str(self._settings.unusable(error)))

    def _note(self, fault: str | None) -> None:
        if fault != self._fault:
            self._fault = fault
            log.warning("%s", fault or f"{self._settings.port}: works again")
