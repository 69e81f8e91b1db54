"""How fast each stage of the analysis runs on this machine."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice

from vetcasa.capture import Clip
from vetcasa.core.records import Observation
from vetcasa.detection import CensusTaker
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import Networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import Species
from vetcasa.registration.frames import Registrar
from vetcasa.registration.repeats import drop_repeats
from vetcasa.tracking import create_tracker

MAX_FRAMES = 300
MAX_PIXELS = 200_000_000


@dataclass(frozen=True)
class Speeds:
    frames: int
    size_px: tuple[int, int]
    candidates_per_frame: float
    ms_per_frame: dict[str, float]
    """Each stage alone on one thread, then the whole analysis on every core."""


def measure_speeds(networks: Networks, clip: Clip, species: Species, um_per_px: float) -> Speeds:
    """Times the start of the clip, after a first pass that warms every stage."""
    observer = Observer(networks, head_length_um=species.head_length_um, um_per_px=um_per_px)
    with closing(clip.frames()) as stream:
        rows, columns = next(stream).pixels.shape
    count = max(2, min(MAX_FRAMES, MAX_PIXELS // (rows * columns)))
    spent_s: dict[str, float] = defaultdict(float)

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        start_s = time.perf_counter()
        yield
        spent_s[stage] += time.perf_counter() - start_s

    def observe() -> Observation:
        with closing(clip.frames()) as stream:
            return observer.clip(islice(stream, count), source=str(clip.path), fps=clip.fps)

    observation = observe()
    with timed("decoding"), closing(clip.frames()) as stream:
        frames = list(drop_repeats(islice(stream, count)))

    head_length_px = species.head_length_um / um_per_px
    detector, follower = networks.detectors(head_length_px)
    batch, candidates = follower.batch, []
    with timed("detecting"):
        for start in range(0, len(frames), batch):
            candidates += follower.find([frame.pixels for frame in frames[start : start + batch]])

    with timed("registering"):
        registrar = Registrar(fps=clip.fps, um_per_px=um_per_px, head_px=head_length_px)
        deque(registrar.register(zip(frames, candidates, strict=True)), maxlen=0)

    tracker = create_tracker(fps=clip.fps, um_per_px=um_per_px, registered=True)
    taker = CensusTaker(detector, has_follower=follower is not detector)
    for rank, frame in enumerate(frames):
        with timed("census"):
            candidates[rank] = taker.admit(frame, candidates[rank])
        with timed("tracking"):
            heads = candidates[rank].sperm
            ids = tracker.update(heads.xyxy, heads.scores, time_s=frame.time_s, index=frame.index)
        taker.schedule.note_tracks(ids, heads.scores)
    with timed("measuring"):
        measure_field(observation, species)
    with timed("whole analysis"):
        measure_field(observe(), species)

    read = observation.frames_read
    ms_per_frame = {stage: 1000 * seconds / read for stage, seconds in spent_s.items()}
    return Speeds(read, (columns, rows), sum(map(len, candidates)) / len(frames), ms_per_frame)
