"""Carrying out a host's commands: each once, and off the thread that serves the port."""

import hashlib
import json
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from vetcasa.core.errors import BusyError, InputError
from vetcasa.serial_link.lines import Line, is_session, new_session
from vetcasa.serial_link.verbs import CHANGES, Answer, Command, command_from

if TYPE_CHECKING:
    from vetcasa.station import Station

MAX_RUNNING = 32
REMEMBERED = 256

log = logging.getLogger(__name__)


class Commands:
    """Carries out the host's commands. Other threads call only `wake`, when one has finished."""

    def __init__(self, station: "Station", wake: Callable[[], None]) -> None:
        self._station, self._wake = station, wake
        # Changes keep their order. Queries pass them, so that a slow FINISH holds up no STATUS.
        self._changes = ThreadPoolExecutor(1, "serial-change")
        self._queries = ThreadPoolExecutor(1, "serial-query")
        self._running: dict[Line, Future[Line]] = {}
        self._answered: dict[Line, Line] = {}

    def close(self) -> None:
        self._changes.shutdown(cancel_futures=True)
        self._queries.shutdown(cancel_futures=True)

    def take(self, line: Line) -> Line | None:
        """Carry out a command, and return the reply, or None if it will come from `finished`."""
        if line.verb == "HELLO":
            return Line.of(line.tag, "OK", {"session": new_session()})
        if line in self._running:
            return Line(line.tag, "WAIT")
        if line in self._answered:
            return self._answered[line]
        try:
            command = _understand(line)
            if len(self._running) >= MAX_RUNNING:
                raise BusyError(line.verb, "too many commands are unanswered", "wait for them")
        except InputError as error:
            return self._remember(line, _refusal(line, error))
        reply = self._running[line] = Future()
        reply.add_done_callback(lambda _: self._wake())
        key = _key(line, command)
        worker = self._changes if line.verb in CHANGES else self._queries
        worker.submit(_settle, line, reply, lambda: command.run(self._station, key))
        return None

    def finished(self) -> list[Line]:
        done = [line for line, reply in self._running.items() if reply.done()]
        return [self._remember(line, self._running.pop(line).result()) for line in done]

    def _remember(self, line: Line, reply: Line) -> Line:
        """Refusals too: a repeat that crosses one on the wire must not then succeed unseen."""
        if line.verb in CHANGES:
            self._answered[line] = reply
            if len(self._answered) > REMEMBERED:
                del self._answered[next(iter(self._answered))]
        return reply


def _understand(line: Line) -> Command:
    if line.verb in CHANGES and not is_session(line.tag.partition(".")[0]):
        remedy = "send HELLO, and begin each tag with the session in its answer"
        raise InputError(line.tag, "names no session", remedy)
    return command_from(line.verb, line.body or b"{}")


def _key(line: Line, command: Command) -> str:
    """With the content in it, another command under a used tag cannot get the old one's answer."""
    content = json.dumps(command.model_dump(mode="json", exclude_unset=True), sort_keys=True)
    return f"serial {line.tag} {line.verb} {hashlib.sha256(content.encode()).hexdigest()[:16]}"


def _settle(line: Line, reply: Future[Line], work: Callable[[], Answer | Future[int]]) -> None:
    try:
        answer = work()
        if isinstance(answer, Future):
            answer.add_done_callback(
                lambda field: _settle(line, reply, lambda: {"field": field.result()})
            )
        else:
            reply.set_result(Line.of(line.tag, "OK", answer))
    except InputError as error:
        reply.set_result(_refusal(line, error))
    except Exception:
        log.exception("%s failed", line.verb)
        fault = {"code": "fault", "message": f"{line.verb}: failed; see the analyzer's log"}
        reply.set_result(Line.of(line.tag, "ERROR", fault))


def _refusal(line: Line, error: InputError) -> Line:
    return Line.of(line.tag, "ERROR", {"code": error.code, "message": str(error)})
