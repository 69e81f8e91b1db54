"""A bundle's engines for this GPU: built once, checked, timed and kept."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.inference.agreement import check_against_onnx
from vetcasa.inference.backend import BackendError, tiled, time_per_image_ms
from vetcasa.inference.bundle import Bundle, checksum, onnx_file
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.engines.cuda import Gpu
from vetcasa.inference.engines.runner import EngineRunner
from vetcasa.inference.manifest import GPU_VARIANTS, Record, VariantName, fastest

BUILD_VERSION = 1
"""Raise it when a change to building or checking makes cached engines stale."""

log = logging.getLogger(__name__)


class Trial(Record):
    variant: VariantName
    ms_per_image: float | None = None
    error: float | None = None
    """Against the FP32 ONNX model; see `output_error`."""
    refusal: str | None = None


class Choice(Record):
    variant: VariantName
    trials: tuple[Trial, ...]


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vetcasa" / "engines"


class EngineCache:
    def __init__(self, bundle: Bundle, trt: TensorRT, gpu: Gpu) -> None:
        self._bundle, self._trt, self._gpu = bundle, trt, gpu
        self._variants = [name for name in GPU_VARIANTS if name in bundle.manifest.variants]
        models = [bundle.manifest.checksums[onnx_file(name)] for name in self._variants]
        key = "\n".join([str(BUILD_VERSION), trt.version, gpu.description, *models])
        self.folder = cache_root() / checksum(key.encode())[:24]

    def choice(self, *, again: bool = False) -> Choice:
        """The variant that runs here. It is measured once and recorded, so that runs agree."""
        file = self.folder / "choice.json"
        with self._locked():
            if again:
                for entry in self.folder.iterdir():
                    entry.unlink()
            with suppress(OSError, ValidationError):
                return Choice.model_validate_json(file.read_bytes())
            trials = tuple(map(self._try, self._variants))
            times = {t.variant: t.ms_per_image for t in trials if t.ms_per_image is not None}
            if not times:
                raise BackendError(
                    "TensorRT", "; ".join(f"{t.variant}: {t.refusal}" for t in trials)
                )
            choice = Choice(variant=fastest(times), trials=trials)
            with replacing(file) as scratch:
                scratch.write_text(choice.model_dump_json(indent=2), "utf-8")
            return choice

    def runner(self, variant: VariantName, shapes: Shapes) -> EngineRunner:
        """The cached engine, or a new one if that is missing, damaged or will not load."""
        file = self._plan_file(variant, shapes)
        with self._locked():
            with suppress(OSError, BackendError):
                plan = file.read_bytes()
                if checksum(plan).encode() == file.with_suffix(".sha256").read_bytes():
                    return EngineRunner(self._trt, self._gpu, plan, variant, shapes)
            return self._build(variant, shapes)[0]

    def _try(self, variant: VariantName) -> Trial:
        shapes = Shapes.covering(self._bundle.manifest.input)
        try:
            runner, error = self._build(variant, shapes)
            with runner:
                images = tiled(self._bundle.reference_frames(), shapes.usual)
                ms_per_image = time_per_image_ms(runner, images)
        except BackendError as fault:
            return Trial(variant=variant, refusal=fault.cause)
        return Trial(variant=variant, ms_per_image=ms_per_image, error=error)

    def _build(self, variant: VariantName, shapes: Shapes) -> tuple[EngineRunner, float]:
        """Only a plan that agrees with the ONNX model reaches the cache."""
        name = self._bundle.manifest.name
        log.warning("Building the %s engine of %s, once; it may take minutes.", variant, name)
        self._gpu.bind()
        plan = self._trt.build(self._bundle.onnx(variant), shapes)
        with ExitStack() as on_failure:
            runner = EngineRunner(self._trt, self._gpu, plan, variant, shapes)
            on_failure.enter_context(runner)
            error = check_against_onnx(self._bundle, runner)
            file = self._plan_file(variant, shapes)
            with replacing(file) as scratch:
                scratch.write_bytes(plan)
            file.with_suffix(".sha256").write_text(checksum(plan), "ascii")
            on_failure.pop_all()
        return runner, error

    def _plan_file(self, variant: VariantName, shapes: Shapes) -> Path:
        _, _, rows, columns = shapes.largest
        return self.folder / f"{variant}-{columns}x{rows}.plan"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One builder at a time: two would spoil each other's timings and might disagree."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"cannot hold the engine cache ({error.strerror})"
            raise InputError(
                self.folder, cause, "set XDG_CACHE_HOME to a folder of yours"
            ) from error
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
