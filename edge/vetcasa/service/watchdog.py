"""Telling systemd that the analyzer is ready, and that it is still getting somewhere."""

import logging
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

MAX_INTERVAL_S = 1.0

log = logging.getLogger(__name__)


class Beating(Protocol):
    @property
    def heartbeat(self) -> int:
        """A counter that changes as long as the part does its work."""


def notify(message: str) -> None:
    """Send systemd one sd_notify datagram. Outside systemd, do nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, suppress(OSError):
            line.setblocking(False)
            line.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    """Feeds systemd's watchdog only when every part has moved, so one hung part starves it."""

    def __init__(self, parts: Mapping[str, Beating]) -> None:
        self._parts = parts
        self._fed_at: dict[str, int] = {}
        self._misses = 0
        timeout_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
        self.interval_s = min(MAX_INTERVAL_S, timeout_s / 4 or MAX_INTERVAL_S)

    def check(self) -> None:
        beats = {name: part.heartbeat for name, part in self._parts.items()}
        if stuck := [name for name, beat in beats.items() if self._fed_at.get(name) == beat]:
            self._misses += 1
            if self._misses % 10 == 0:
                log.error("no progress in: %s", ", ".join(stuck))
        else:
            self._fed_at, self._misses = beats, 0
            notify("WATCHDOG=1")
