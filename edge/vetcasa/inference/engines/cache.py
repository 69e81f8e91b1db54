"""A bundle's engines for this GPU: built once, checked, timed and kept."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.core.machine import cache_folder
from vetcasa.inference.agreement import check_against_onnx
from vetcasa.inference.backend import BackendError, tiled, time_per_image_ms
from vetcasa.inference.bundle import Bundle, checksum, onnx_file
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.engines.cuda import Gpu
from vetcasa.inference.engines.errors import CudaError, UnexplainedError
from vetcasa.inference.engines.runner import EngineRunner
from vetcasa.inference.manifest import GPU_VARIANTS, Record, VariantName, fastest

BUILD_VERSION = 2
"""Raise it when a change to building or checking makes cached engines stale."""
ATTEMPTS = 3
"""How many starts try a variant that fails without saying why. Each try may take minutes."""

log = logging.getLogger(__name__)


class Trial(Record):
    variant: VariantName
    ms_per_image: float | None = None
    error: float | None = None
    """Against the FP32 ONNX model; see `output_error`."""
    refusal: str | None = None
    unexplained: int = 0
    """How many tries in a row ended in a fault that may have been a shortage of memory."""


class Choice(Record):
    variant: VariantName
    trials: tuple[Trial, ...]


class EngineCache:
    def __init__(self, bundle: Bundle, trt: TensorRT, gpu: Gpu) -> None:
        self._bundle, self._trt, self._gpu = bundle, trt, gpu
        self._variants = [name for name in GPU_VARIANTS if name in bundle.manifest.variants]
        models = [bundle.manifest.checksums[onnx_file(name)] for name in self._variants]
        key = "\n".join([str(BUILD_VERSION), trt.version, gpu.description, *models])
        self.folder = cache_folder() / "engines" / checksum(key.encode())[:24]

    def choice(self, *, again: bool = False, retry: bool = False) -> Choice:
        """Return the variant that runs here. It is measured once and recorded, so that runs agree.

        A variant that failed for no clear reason is tried again: at the next few calls, and at any
        with `retry`. `again` discards the record and the engines.
        """
        file = self.folder / "choice.json"
        with self._locked():
            if again:
                for entry in self.folder.iterdir():
                    entry.unlink()
            known: dict[VariantName, Trial] = {}
            with suppress(OSError, ValidationError):
                known = {t.variant: t for t in Choice.model_validate_json(file.read_bytes()).trials}
            trials = []
            for variant in self._variants:
                trial = known.get(variant)
                failures = trial.unexplained if trial else 0
                is_due = failures and (retry or failures < ATTEMPTS)
                trials.append(trial if trial and not is_due else self._try(variant, failures))
            times = {t.variant: t.ms_per_image for t in trials if t.ms_per_image is not None}
            if not times:
                raise BackendError(
                    "TensorRT", "; ".join(f"{t.variant}: {t.refusal}" for t in trials)
                )
            choice = Choice(variant=fastest(times), trials=tuple(trials))
            if trials != list(known.values()):
                with replacing(file) as scratch:
                    scratch.write_text(choice.model_dump_json(indent=2), "utf-8")
            return choice

    def kept_plan(self, variant: VariantName, shapes: Shapes) -> bytes | None:
        """Return the cached plan, unless it is missing or damaged."""
        return _read_checked(self._plan_file(variant, shapes))

    def plan(self, variant: VariantName, shapes: Shapes) -> bytes:
        """Return the cached plan, or a new one if that is missing, damaged or will not load."""
        with self._locked():
            return self._loadable_plan(variant, shapes) or self._build(variant, shapes)

    def standard_plans(self, variant: VariantName) -> dict[Shapes, bytes]:
        """Return a plan for each standard size. A small board may have to do without the larger."""
        smallest, *larger = Shapes.standard(self._bundle.manifest.input)
        plans = {smallest: self.plan(variant, smallest)}
        for shapes in larger:
            try:
                plans[shapes] = self.plan(variant, shapes)
            except (BackendError, CudaError) as error:
                log.warning("No engine for %d pixels a side: %s", shapes.largest[-1], error.cause)
        return plans

    def _loadable_plan(self, variant: VariantName, shapes: Shapes) -> bytes | None:
        if plan := self.kept_plan(variant, shapes):
            self._gpu.bind()
            with suppress(CudaError):
                self._trt.load(plan)
                return plan
        return None

    def _try(self, variant: VariantName, failures: int) -> Trial:
        shapes = Shapes.covering(self._bundle.manifest.input)
        try:
            plan = self._loadable_plan(variant, shapes) or self._build(variant, shapes)
            with EngineRunner(self._trt, self._gpu, plan, variant, shapes) as runner:
                error = check_against_onnx(self._bundle, runner)
                images = tiled(self._bundle.reference_frames(), shapes.usual)
                ms_per_image = time_per_image_ms(runner, images)
        except UnexplainedError as fault:
            return Trial(variant=variant, refusal=fault.cause, unexplained=failures + 1)
        except BackendError as fault:
            return Trial(variant=variant, refusal=fault.cause)
        return Trial(variant=variant, ms_per_image=ms_per_image, error=error)

    def _build(self, variant: VariantName, shapes: Shapes) -> bytes:
        """Build a plan. Only one that agrees with the ONNX model reaches the cache."""
        name, (_, _, rows, columns) = self._bundle.manifest.name, shapes.largest
        engine = f"the {variant} engine of {name} for up to {columns} x {rows} pixels"
        log.warning("Building %s, once; it may take minutes.", engine)
        timings_file = self.folder / "timings.cache"
        timings = bytearray(_read_checked(timings_file) or b"")
        self._gpu.bind()
        plan = self._trt.build(self._bundle.onnx(variant), shapes, timings)
        with EngineRunner(self._trt, self._gpu, plan, variant, shapes) as runner:
            check_against_onnx(self._bundle, runner)
        _write_checked(self._plan_file(variant, shapes), plan)
        _write_checked(timings_file, bytes(timings))
        return plan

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


def _read_checked(file: Path) -> bytes | None:
    with suppress(OSError):
        content = file.read_bytes()
        if checksum(content).encode() == file.with_suffix(".sha256").read_bytes():
            return content
    return None


def _write_checked(file: Path, content: bytes) -> None:
    with replacing(file) as scratch:
        scratch.write_bytes(content)
    file.with_suffix(".sha256").write_text(checksum(content), "ascii")
