"""One run through all that a lab's own box must do, for a report to send back."""

import re
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vetcasa.api.analysis import analyze
from vetcasa.api.diagnosis import Finding, diagnose
from vetcasa.api.engines import build_engines
from vetcasa.capture import Clip
from vetcasa.capture.borders import BLACK
from vetcasa.capture.cameras import LiveCamera
from vetcasa.capture.cameras.live import FIRST_FRAME_S
from vetcasa.core.errors import InputError
from vetcasa.core.machine import available_memory_mb, is_jetson, read_system
from vetcasa.inference.selection import choose_backend
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.sources import observe_clip
from vetcasa.profiles import load_species
from vetcasa.serial_link.port import PORT_ERRORS, Port
from vetcasa.service.configuration import Configuration
from vetcasa.simulation import simulate_field

SPECIES = "bull"
COUNT_TOLERANCE = 0.1
MOTILITY_TOLERANCE_POINTS = 7
FIELD_S = 1
MAX_DROPPED_SHARE = 0.05
RATE_TOLERANCE = 0.05
ANSWER_S = 2
ENQ, ACK, EOT = b"\x05", b"\x06", b"\x04"
GREETINGS = {"line": b"\r\n", "text": b"vetcasa self-test\r\n", "astm": ENQ}
"""By mode, something that no host can take for a result."""

Step = Callable[[Configuration], Iterator[Finding]]


def selftest(configuration: Configuration) -> Iterator[Finding]:
    """Test the installation, the engines, the analysis, the camera and the serial port.

    A step that fails does not stop the others. The analyzer's samples are never opened.
    """
    steps: dict[str, Step] = {
        "Machine": _machine,
        "Engines": _engines,
        "Installation": lambda given: diagnose(given.model, given.backend),
        "Known clip": _known_clip,
        "Camera": _field,
        "Serial port": _serial_port,
    }
    for subject, step in steps.items():
        for finding in _guarded(subject, step(configuration)):
            # A network camera's address may hold its password.
            text = re.sub(r"://[^/\s]*@", "://", finding.text)
            yield Finding(finding.subject, text, finding.is_fault)


def _guarded(subject: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except InputError as error:
        yield Finding(subject, str(error), is_fault=True)
    except Exception:  # what nobody foresaw is what the report is for
        yield Finding(subject, traceback.format_exc().strip(), is_fault=True)


def _machine(_: Configuration) -> Iterator[Finding]:
    yield Finding("Self-test", datetime.now().astimezone().isoformat(timespec="seconds"))
    facts = [
        read_system("proc/device-tree/model"),
        read_system("etc/nv_tegra_release").partition("\n")[0],
        read_system("var/lib/nvpmodel/status"),
        f"cores {read_system('sys/devices/system/cpu/online')}",
        f"{available_memory_mb():,.0f} MB free",
    ]
    yield Finding("Machine", "; ".join(filter(None, facts)))


def _engines(configuration: Configuration) -> Iterator[Finding]:
    if choose_backend(configuration.backend) == "tensorrt":
        start_s = time.monotonic()
        yield from (Finding("Engines", line) for line in build_engines(configuration.model))
        yield Finding("Engines", f"ready after {time.monotonic() - start_s:.0f} s")


def _known_clip(configuration: Configuration) -> Iterator[Finding]:
    """Analyse a simulated clip from its file, and compare the result with the clip's truth."""
    field = simulate_field(SPECIES, cells=120, size_px=(512, 384), seed=1)
    with TemporaryDirectory() as scratch:
        field.write_video(clip := Path(scratch) / "known.mp4")
        result = analyze(
            clip,
            species=SPECIES,
            um_per_px=1,
            tracker=configuration.tracker,
            model=configuration.model,
            backend=configuration.backend,
        )
    cells, motile_pct = len(field.motile) / len(field.times_s), 100 * float(field.motile.mean())
    for name, value, true, tolerance in [
        ("cells in view", result.cells_per_frame, cells, COUNT_TOLERANCE * cells),
        ("% motile", result.total_motility_pct, motile_pct, MOTILITY_TOLERANCE_POINTS),
    ]:
        found = "no figure for" if value is None else f"{value:.1f}"
        text = f"{found} {name}, where {true:.1f} ± {tolerance:.0f} is right"
        yield Finding("Known clip", text, is_fault=value is None or abs(value - true) > tolerance)


def _field(configuration: Configuration) -> Iterator[Finding]:
    """Film a field and analyse it meanwhile, as the bench does. It is timed, not judged."""
    species = load_species(SPECIES)
    um_per_px = next((scale.um_per_px for scale in configuration.scales), 1.0)
    with (
        open_networks(configuration.model, configuration.backend) as networks,
        LiveCamera(configuration.camera) as camera,
    ):
        camera.wait_connected(2 * FIRST_FRAME_S)
        observer = Observer(
            networks,
            head_length_um=species.head_length_um,
            um_per_px=um_per_px,
            tracker=configuration.tracker,
            morphology=species,
        )
        for name in ("First field", "Second field"):  # the first also warms everything up
            start_s = time.monotonic()
            recording = camera.record(FIELD_S)
            info = recording.info
            if name == "First field":
                known = {"exposure_us": info.exposure_us, "gain": info.gain}
                controls = ", ".join(
                    f"{key} {'unknown' if value is None else value}" for key, value in known.items()
                )
                locked = "locked" if info.locked else "not locked"
                yield Finding("Camera", f"{info.identity}; {info.mode}; {controls}, {locked}")
            clip = Clip(Path("camera"), info.fps, None, recording.frames)
            measure_field(observe_clip(observer, clip, None), species)
            spent_s = time.monotonic() - start_s
            frames = list(recording.frames())
            recording.release()
            if frames[-1].pixels.max() <= BLACK:
                yield Finding(name, "the picture is black; check the lamp and the light path", True)
            fps, dropped = frames[-1].index / frames[-1].time_s, recording.dropped_frames
            wanted_fps = configuration.camera.fps or info.fps
            yield Finding(
                name,
                f"{len(frames)} frames at {fps:.1f} fps of {wanted_fps:g}, {dropped} dropped, "
                f"grey level {np.median(frames[0].pixels):.0f}; as {SPECIES} at {um_per_px:g} "
                f"µm/px, the result came {spent_s:.2f} s after filming began",
                is_fault=dropped > MAX_DROPPED_SHARE * len(frames)
                or abs(fps / wanted_fps - 1) > RATE_TOLERANCE,
            )


def _serial_port(configuration: Configuration) -> Iterator[Finding]:
    if not (settings := configuration.serial):
        yield Finding("Serial port", "none is configured")
        return
    if is_jetson() and "ttyTHS" in settings.port:
        yield Finding("Serial port", "the header's port is 3.3 V: RS-232 needs a level converter")
    greeting = GREETINGS[settings.mode]
    try:
        with closing(Port(settings)) as port:
            try:
                port.write(greeting)
                time.sleep(ANSWER_S)
                answer, is_sent = port.read(), port.is_drained
            finally:
                if settings.mode == "astm":
                    port.write(EOT)
                    time.sleep(0.1)
    except PORT_ERRORS as error:
        raise settings.unusable(error) from error
    # What a host sends may name its samples, so only its length is reported.
    if not is_sent:
        outcome = "nothing could be sent; check flow and the cable"
    elif answer == greeting:
        outcome = "what was sent came back, as through a loopback plug"
    elif settings.mode == "astm":
        outcome = "the host answered ACK" if ACK in answer else "no ACK; check the host and baud"
    else:
        outcome = f"a line was sent, and {len(answer)} bytes came back"
    unanswered = settings.mode == "astm" and answer != greeting and ACK not in answer
    text = f"{settings.port}, {settings.baud} baud, {settings.mode}: {outcome}"
    yield Finding("Serial port", text, is_fault=unanswered or not is_sent)
