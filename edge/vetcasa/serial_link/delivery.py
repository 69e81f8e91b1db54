"""What the three modes share: the results that wait, and the form of a conversation."""

import time
from typing import TYPE_CHECKING, Protocol

from vetcasa.release.record import Record

if TYPE_CHECKING:
    from vetcasa.store import Outbox

CHANNEL = "serial"
OVERDUE_S = 60


class Conversation(Protocol):
    """One mode on one connection. It does no input or output, and never waits."""

    def hear(self, data: bytes) -> None: ...

    def say(self, now_s: float) -> bytes:
        """Return the next bytes to send. It is asked only when the earlier ones have left."""


class Delivery:
    """The oldest result that the other end does not have."""

    def __init__(self, outbox: "Outbox") -> None:
        self._outbox = outbox
        self._arrived: Record | None = None
        self._since_s = 0.0
        self.current: Record | None = None

    def arrived(self) -> None:
        self._arrived, self.current = self.current, None

    def advance(self) -> None:
        """Move on to the next result. If the store cannot note that, raise and resend nothing."""
        if self._arrived is not None:
            self._outbox.done(self._arrived)
            self._arrived = None
        if self.current is None:
            self._since_s = time.monotonic()
            self.current = self._outbox.next_filed()

    @property
    def is_overdue(self) -> bool:
        return self.current is not None and time.monotonic() - self._since_s > OVERDUE_S
