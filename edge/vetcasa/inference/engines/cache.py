"""A bundle's engines for this GPU: built once, checked, timed and kept."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.core.machine import cache_folder
from vetcasa.inference.agreement import check_against_onnx, check_shortlist
from vetcasa.inference.backend import BackendError, tiled, time_per_image_ms
from vetcasa.inference.bundle import Bundle, checksum, onnx_file, shortlist_file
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

    @classmethod
    def failed(cls, variant: VariantName, fault: BackendError, last: "Trial | None") -> "Trial":
        tries = 1 + (last.unexplained if last else 0) if isinstance(fault, UnexplainedError) else 0
        return cls(variant=variant, refusal=fault.cause, unexplained=tries)

    def is_due(self, retry: bool) -> bool:
        """Tell whether to try it again."""
        return self.unexplained > 0 and (retry or self.unexplained < ATTEMPTS)


class Choice(Record):
    variant: VariantName
    trials: tuple[Trial, ...]


class Purpose(NamedTuple):
    """Which of a variant's engines."""

    shapes: Shapes
    is_shortlist: bool = False


class EngineCache:
    def __init__(self, bundle: Bundle, trt: TensorRT, gpu: Gpu) -> None:
        self._bundle, self._trt, self._gpu = bundle, trt, gpu
        self._variants = [name for name in GPU_VARIANTS if name in bundle.manifest.variants]
        files = [*map(onnx_file, self._variants)]
        files += map(shortlist_file, filter(bundle.has_shortlist, self._variants))
        models = [bundle.manifest.checksums[name] for name in files]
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
                last = known.get(variant)
                trials.append(last if last and not last.is_due(retry) else self._try(variant, last))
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
        return _read_checked(self._plan_file(variant, Purpose(shapes)))

    def plan(self, variant: VariantName, shapes: Shapes) -> bytes:
        """Return the cached plan, or a new one if that is missing, damaged or will not load."""
        with self._locked():
            return self._plan(variant, Purpose(shapes))

    def standard_plans(self, variant: VariantName, *, retry: bool = False) -> dict[Purpose, bytes]:
        """Return the plans of each standard size. A small board may have to do without some.

        A shortlist that failed is tried again as a variant is in `choice`.
        """
        smallest, *larger = Shapes.standard(self._bundle.manifest.input)
        plans = {Purpose(smallest): self.plan(variant, smallest)}
        for shapes in larger:
            try:
                plans[Purpose(shapes)] = self.plan(variant, shapes)
            except (BackendError, CudaError) as error:
                log.warning("No engine for %d pixels a side: %s", shapes.largest[-1], error.cause)
        for shapes, _ in list(plans) if self._bundle.has_shortlist(variant) else ():
            purpose = Purpose(shapes, is_shortlist=True)
            try:
                plans[purpose] = self._shortlist_plan(variant, purpose, retry)
            except (BackendError, CudaError) as error:
                side = shapes.largest[-1]
                log.warning("No shortlist from %d pixels a side: %s", side, error.cause)
                break
        return plans

    def _shortlist_plan(self, variant: VariantName, purpose: Purpose, retry: bool) -> bytes:
        """Whole maps can always stand in, so a failure is recorded and need not delay a start."""
        record, last = self._plan_file(variant, purpose).with_suffix(".refused"), None
        with self._locked():
            with suppress(OSError, ValidationError):
                last = Trial.model_validate_json(record.read_bytes())
            if last and last.refusal and not last.is_due(retry):
                raise BackendError("TensorRT", last.refusal)
            try:
                plan = self._plan(variant, purpose)
            except BackendError as fault:
                record.write_text(Trial.failed(variant, fault, last).model_dump_json(), "utf-8")
                raise
            record.unlink(missing_ok=True)
            return plan

    def _plan(self, variant: VariantName, purpose: Purpose) -> bytes:
        if plan := _read_checked(self._plan_file(variant, purpose)):
            self._gpu.bind()
            with suppress(CudaError):
                self._trt.load(plan)
                return plan
        return self._build(variant, purpose)

    def _try(self, variant: VariantName, last: Trial | None) -> Trial:
        shapes = Shapes.covering(self._bundle.manifest.input)
        try:
            plan = self._plan(variant, Purpose(shapes))
            with EngineRunner(self._trt, self._gpu, plan, variant, shapes) as runner:
                error = check_against_onnx(self._bundle, runner)
                images = tiled(self._bundle.reference_frames(), shapes.usual)
                ms_per_image = time_per_image_ms(runner, images)
        except BackendError as fault:
            return Trial.failed(variant, fault, last)
        return Trial(variant=variant, ms_per_image=ms_per_image, error=error)

    def _build(self, variant: VariantName, purpose: Purpose) -> bytes:
        """Build a plan. Only one that agrees with the ONNX model reaches the cache."""
        bundle, (shapes, is_shortlist) = self._bundle, purpose
        name, (_, _, rows, columns) = bundle.manifest.name, shapes.largest
        kind = "shortlist engine" if is_shortlist else "engine"
        engine = f"the {variant} {kind} of {name} for up to {columns} x {rows} pixels"
        log.warning("Building %s, once; it may take minutes.", engine)
        timings_file = self.folder / "timings.cache"
        timings = bytearray(_read_checked(timings_file) or b"")
        self._gpu.bind()
        model = bundle.shortlist(variant) if is_shortlist else bundle.onnx(variant)
        plan = self._trt.build(model, shapes, timings)
        with EngineRunner(self._trt, self._gpu, plan, variant, shapes) as runner:
            (check_shortlist if is_shortlist else check_against_onnx)(bundle, runner)
        _write_checked(self._plan_file(variant, purpose), plan)
        _write_checked(timings_file, bytes(timings))
        return plan

    def _plan_file(self, variant: VariantName, purpose: Purpose) -> Path:
        _, _, rows, columns = purpose.shapes.largest
        kind = "-shortlist" if purpose.is_shortlist else ""
        return self.folder / f"{variant}{kind}-{columns}x{rows}.plan"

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
