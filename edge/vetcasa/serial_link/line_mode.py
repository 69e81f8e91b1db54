"""The analyzer's end of the line protocol: replies first, then results until acknowledged."""

from vetcasa.serial_link.commands import Commands
from vetcasa.serial_link.delivery import Delivery
from vetcasa.serial_link.lines import MAX_COMMAND_BYTES, NO_TAG, Line, LineReader
from vetcasa.serial_link.report import report

FIRST_PAUSE_S, LONGEST_PAUSE_S = 2.0, 60.0
MAX_UNSENT = 64
QUIET_S = 2.0
"""Without an ACK for this long, the host has answered every copy of a result."""
_OUR_VERBS = {"OK", "ERROR", "WAIT", "NAK", "RESULT"}
"""Heard when the other end echoes. Answering them would never end."""
_DAMAGED = Line(NO_TAG, "NAK")


class LineMode:
    def __init__(self, commands: Commands, delivery: Delivery) -> None:
        self._commands, self._delivery = commands, delivery
        self._reader = LineReader(MAX_COMMAND_BYTES)
        self._replies: dict[str, Line] = {}
        """By tag: a host that repeats itself on a slow line gets one answer, not a backlog."""
        self._offered: str | None = None
        self._copies = 1
        """Of the result in hand. The first may have been sent before a restart."""
        self._echoing: str | None = None
        """A tag that was sent more than once, so that spare ACKs for it may be on their way."""
        self._quiet_at_s: float | None = None
        self._due_s: float | None = 0
        self._pause_s = FIRST_PAUSE_S

    def hear(self, data: bytes) -> None:
        for line in self._reader.feed(data):
            if line is None:
                self._reply(_DAMAGED)
            elif line.verb == "ACK":
                self._quiet_at_s = None
                if line.tag == self._offered:
                    self._echoing = line.tag if self._copies > 1 else None
                    self._offered, self._copies = None, 0
                    self._delivery.arrived()
                    self._offer_anew()
            elif line.verb not in _OUR_VERBS:
                if line.verb == "HELLO":
                    self._offer_anew()
                if reply := self._commands.take(line):
                    self._reply(reply)

    def say(self, now_s: float) -> bytes:
        if self._due_s is None:  # the result has just left the port
            self._due_s = now_s + self._pause_s
            self._pause_s = min(2 * self._pause_s, LONGEST_PAUSE_S)
        for reply in self._commands.finished():
            self._reply(reply)
        if self._replies:
            return bytes(self._replies.pop(next(iter(self._replies))))
        if self._quiet_at_s is None:
            self._quiet_at_s = now_s + QUIET_S
        if (record := self._delivery.current) is None or now_s < self._due_s:
            return b""
        tag = f"{record.sample}.{record.revision}"
        if tag == self._echoing and now_s < self._quiet_at_s:
            return b""  # a change of standing has its result's tag, and must get its own ACK
        self._offered, self._due_s, self._echoing = tag, None, None
        self._copies += 1
        return bytes(Line.of(self._offered, "RESULT", report(record)))

    def _offer_anew(self) -> None:
        self._due_s, self._pause_s = 0, FIRST_PAUSE_S

    def _reply(self, reply: Line) -> None:
        self._replies[reply.tag] = reply
        if len(self._replies) > MAX_UNSENT:  # a host that still wants it will ask again
            del self._replies[next(iter(self._replies))]
