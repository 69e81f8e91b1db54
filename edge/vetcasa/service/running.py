"""Starting the analyzer's parts, watching them, and stopping them."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2

from vetcasa.capture.cameras import LiveCamera
from vetcasa.core.errors import InputError
from vetcasa.inference.agreement import check_against_onnx
from vetcasa.pipeline.networks import Networks, open_networks
from vetcasa.screen import Screen
from vetcasa.serial_link import SerialLink
from vetcasa.service.configuration import Configuration
from vetcasa.service.inbox import Inbox
from vetcasa.service.opening import open_store
from vetcasa.service.watchdog import Beating, Watchdog, notify
from vetcasa.station import Station
from vetcasa.station.delivery.backups import Backups
from vetcasa.station.delivery.files import FileDelivery
from vetcasa.store.lock import holding

CAMERA_WAIT_S = 1.5
CHECKS_A_CLOCK_RECORD = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analyzer:
    station: Station
    screen: Screen
    parts: dict[str, Beating]


@contextmanager
def running(configuration: Configuration, data_dir: Path) -> Iterator[Analyzer]:
    """A store or model that fails its test stops the start. A missing device is only reported."""
    cv2.setNumThreads(1)  # analyses share the cores out by frame
    with ExitStack() as stack:
        stack.enter_context(holding(data_dir))
        camera = stack.enter_context(LiveCamera(configuration.camera))
        store = stack.enter_context(open_store(configuration, data_dir))
        networks = stack.enter_context(open_networks(configuration.model, configuration.backend))
        _test(networks)
        station = stack.enter_context(Station(configuration, store, camera, networks))
        parts: dict[str, Beating] = {"camera": camera, "analysis": station}
        # Each outbox must exist before anything can store a result.
        files = FileDelivery(store, configuration.files)
        link = SerialLink(station, configuration.serial) if configuration.serial else None
        inbox = Inbox(station, configuration.inbox)
        stack.enter_context(files)
        name, open_sample = station.status().analyzer, station.file_analysis.open_sample
        backups = stack.enter_context(Backups(store, configuration.files, name, open_sample))
        station.watched += [lambda: backups.problem, lambda: files.problem, lambda: inbox.problem]
        screen = stack.enter_context(Screen(station, configuration.screen))
        parts["screen"] = screen
        if camera.wait_connected(CAMERA_WAIT_S):
            with suppress(InputError):
                station.camera_info()
        if link:
            parts["serial"] = stack.enter_context(link)
            station.watched.append(lambda: link.problem)
        parts["inbox"] = stack.enter_context(inbox)
        station.inbox_progress = inbox.progress
        yield Analyzer(station, screen, parts)


def serve(configuration: Configuration, data_dir: Path) -> None:
    """Run until SIGTERM or SIGINT."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with running(configuration, data_dir) as analyzer:
        station, watchdog = analyzer.station, Watchdog(analyzer.parts)
        name = station.status().analyzer
        log.info("%s is ready at %s, with its data in %s", name, analyzer.screen.url, data_dir)
        notify("READY=1")
        told: tuple[str, ...] | None = None
        for turn in count(1):
            with suppress(InputError):  # a missing camera or a full disk is in the status
                if turn % CHECKS_A_CLOCK_RECORD == 0:
                    station.store.clock.remember()
                station.camera_info()
            if (problems := station.status().problems) != told:
                for problem in set(problems) - set(told or ()):
                    log.warning("%s", problem)
                notify(f"STATUS={' | '.join(problems) or 'Ready'}".replace("\n", " "))
                told = problems
            watchdog.check()
            if stop.wait(watchdog.interval_s):
                break
        notify("STOPPING=1")
    log.info("stopped")


def _test(networks: Networks) -> None:
    """One real inference on each network, against the answers that its bundle holds."""
    for role, backend in networks.backends.items():
        check_against_onnx(networks.bundle.networks[role], backend)
