"""One field, from its frames to its measures and the files that are kept of it."""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import av

from vetcasa.capture import Clip, lossless, open_clip
from vetcasa.capture.cameras import Recording
from vetcasa.capture.inputs import list_parts
from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.core.measures import MeasuredField
from vetcasa.morphology.classifier import OWN_FOLDER, validated_bundle
from vetcasa.morphology.forms.model import UNSTAINED
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import Networks, method_of
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.sources import Progress, observe_clip
from vetcasa.profiles import Species
from vetcasa.results.sample import FieldEntry, Sample
from vetcasa.store import Store
from vetcasa.store.footage import size_bytes, write_checksum, write_tracks
from vetcasa.tracking import create_tracker

PAUSE_S = 0.2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FieldClip:
    """A field's frames, and how to keep them."""

    clip: Clip
    size_bytes: int = 0
    save: Callable[[Path], object] | None = None
    """Writes the clip into a folder. None if it is kept already."""

    @classmethod
    def filmed(cls, recording: Recording) -> "FieldClip":
        fps = recording.info.fps
        clip = Clip(Path("camera"), fps, None, lambda: lossless.as_stored(recording.frames()))

        def save(folder: Path) -> None:
            lossless.write_lossless(folder / f"clip{lossless.SUFFIX}", clip.frames(), fps)

        return cls(clip, recording.size_bytes, save)

    @classmethod
    def of_file(cls, path: Path, fps: float | None) -> "FieldClip":
        clip, parts = open_clip(path, fps=fps), list_parts(path, with_description=True)

        def save(folder: Path) -> None:
            if path.is_dir():
                shutil.copytree(path, folder / "clip", copy_function=shutil.copyfile)
            elif len(parts) > 1:  # they find one another by name
                (folder / "clip").mkdir()
                for part in parts:
                    shutil.copyfile(part, folder / "clip" / part.name)
            else:
                shutil.copyfile(path, folder / f"clip{path.suffix.lower()}")

        return cls(clip, sum(map(size_bytes, parts)), save)

    def write(self, folder: Path) -> None:
        """Put the clip and its checksum on the disk, in that folder."""
        assert self.save is not None
        self.save(folder)
        write_checksum(folder)


@dataclass(frozen=True)
class StagedField:
    measured: MeasuredField
    """Without its first frame, which is in `staged` with the clip."""
    staged: Path


class Analyser:
    """Analyses fields, and keeps their footage. Threads may share it."""

    def __init__(self, store: Store, networks: Networks, tracker: str, footage_gb: float) -> None:
        create_tracker(tracker, fps=60, um_per_px=1)  # an unknown name is refused at the start
        self._store, self._networks, self._tracker = store, networks, tracker
        store.footage.clear_up()
        networks.forms.open_all(store.folder / OWN_FOLDER)
        self.method = method_of(networks, tracker)
        self.frames_done = 0
        self.is_stopped = False
        self.problem: str | None = None
        self._budget_bytes = footage_gb * 1e9
        self._urgent, self._turn = 0, threading.Condition()

    def observer(self, species: Species, um_per_px: float) -> Observer:
        try:
            own = validated_bundle(self._store.folder, "forms", species.name, UNSTAINED, um_per_px)
        except InputError as error:  # a damaged classifier must not stop motility
            log.warning("the built-in model of tails stands in: %s", error)
            own = None
        return Observer(
            self._networks,
            head_length_um=species.head_length_um,
            um_per_px=um_per_px,
            tracker=self._tracker,
            morphology=species,
            form_model=own,
        )

    def kept_clip(self, sample: int, entry: FieldEntry) -> Clip:
        path = self._store.footage.clip(sample, entry.number)
        if entry.camera is None:
            if (part := path / entry.source).is_file():
                return open_clip(part, fps=entry.fps)
            return open_clip(path, fps=entry.fps, alone=True)
        return Clip(path, entry.fps, None, lambda: lossless.read_lossless(path))

    @contextmanager
    def going_first(self) -> Iterator[None]:
        """Mark work that a technician or a host waits for. The inbox's pauses until it is done."""
        with self._turn:
            self._urgent += 1
        try:
            yield
        finally:
            with self._turn:
                self._urgent -= 1
                self._turn.notify_all()

    def giving_way(self, progress: Progress) -> Progress:
        """Return a `Progress` that waits for work that goes first, and reports meanwhile."""

        def report(name: str, done: int, total: int | None) -> None:
            while True:
                progress(name, done, total)
                with self._turn:
                    if self._turn.wait_for(lambda: not self._urgent, PAUSE_S):
                        return

        return report

    @contextmanager
    def filming(
        self, recording: Recording, draft: Sample, entry: FieldEntry
    ) -> Iterator[StagedField]:
        """Analyse a field as it is filmed, and write its clip. A full disk costs only the clip."""
        field_clip, protected = FieldClip.filmed(recording), {draft.sample}
        with self._store.footage.staging() as staged:
            with self.going_first(), ThreadPoolExecutor(1, "footage") as writer:
                saving = writer.submit(self.save_clips, {field_clip: staged}, protected)
                analysed = self.analyse(field_clip, staged, draft, entry)
                saving.result()
            yield analysed
        self.trim(protected)

    def analyse(
        self,
        field_clip: FieldClip,
        staged: Path,
        draft: Sample,
        entry: FieldEntry,
        progress: Progress | None = None,
    ) -> StagedField:
        """Measure a field, and write its tracks into `staged`."""

        def count(name: str, done: int, total: int | None) -> None:
            if self.is_stopped:
                raise UnavailableError("analyzer", "is stopping", "try again when it has started")
            self.frames_done += 1
            if progress:
                progress(name, done, total)

        observer = self.observer(draft.species, entry.um_per_px)
        seen = observe_clip(observer, field_clip.clip, count)
        measured = measure_field(seen, draft.species)
        self._write(staged, lambda folder: write_tracks(folder, draft.revision, seen))
        light = replace(measured.observation, source=entry.source, first_frame=None)
        return StagedField(replace(measured, observation=light), staged)

    def save_clips(self, staged: Mapping[FieldClip, Path], protected: set[int]) -> None:
        """Write each clip into its folder. If there is no room for all, the folders are removed."""
        needed = sum(each.size_bytes + size_bytes(folder) for each, folder in staged.items())
        has_room = self._store.footage.make_room(needed, self._budget_bytes, protected)
        if not (has_room and all(map(Path.exists, staged.values()))):
            if self._budget_bytes:
                self._complain("the disk or footage_gb has no room")
            for folder in staged.values():
                _discard(folder)
            return
        self.problem = None
        for field_clip, folder in staged.items():
            self._write(folder, field_clip.write)

    def trim(self, protected: set[int]) -> None:
        """Bring the footage back within its budget, once the new has been stored."""
        if self._budget_bytes:
            with suppress(UnavailableError):  # the result is stored, and must not seem to fail
                self._store.footage.trim(self._budget_bytes, protected)

    def keep(
        self, analysed: StagedField, sample: int, field: int, revision: int, is_new: bool
    ) -> None:
        """Store a field's measures and footage. Call it in the sample's transaction."""
        self._store.analyses.add(sample, field, revision, analysed.measured)
        self._store.footage.keep(analysed.staged, sample, field, is_new=is_new)

    def _write(self, staged: Path, write: Callable[[Path], object]) -> None:
        try:
            write(staged)
        except (OSError, av.FFmpegError) as error:
            if staged.exists():  # or else it was given up already
                self._complain(str(error.strerror))
            _discard(staged)

    def _complain(self, cause: str) -> None:
        self.problem = f"the last field's footage was not kept: {cause}"
        log.warning("%s", self.problem)


def _discard(staged: Path) -> None:
    """Remove a field's folder in one step, as another thread may be writing its other file."""
    with suppress(OSError):
        staged = staged.rename(staged.with_suffix(".discarded"))
    shutil.rmtree(staged, ignore_errors=True)
