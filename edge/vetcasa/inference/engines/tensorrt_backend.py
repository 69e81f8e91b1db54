"""The TensorRT back end."""

import threading

from vetcasa.core.errors import InputError
from vetcasa.inference.backend import Backend, Images, Outputs
from vetcasa.inference.bundle import Bundle
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.engines.cache import EngineCache, Purpose
from vetcasa.inference.engines.cuda import Gpu
from vetcasa.inference.engines.runner import EngineRunner


class TensorRTBackend(Backend):
    """Runs the variant chosen for this GPU, through whichever engine covers the frames' size.

    Opening it builds the standard engines that the cache lacks. Running never builds one.
    """

    name = "tensorrt"

    def __init__(self, bundle: Bundle, trt: TensorRT, gpu: Gpu) -> None:
        self._spec, self._trt, self._gpu = bundle.manifest.input, trt, gpu
        self.cache = EngineCache(bundle, trt, gpu)
        self.variant = self.cache.choice().variant
        self.batch = Shapes.covering(self._spec).largest[0]
        # Plans are small, and the cache may be deleted at any time. GPU memory is taken on use.
        self._plans = self.cache.standard_plans(self.variant)
        self.has_shortlist = any(purpose.is_shortlist for purpose in self._plans)
        self._runners: dict[Purpose, EngineRunner] = {}
        self._opening = threading.Lock()

    def run(self, images: Images) -> Outputs:
        rows, columns = images.shape[2:]
        if runner := self._runner(Purpose(Shapes.covering(self._spec, rows, columns))):
            return runner.run(images)
        rows, columns = rows * self._spec.binning, columns * self._spec.binning
        cause = f"has no engine for {columns} x {rows} pixels, the network's view"
        remedy = f"check the scale, or run vetcasa engine --size {columns} {rows}"
        raise InputError("TensorRT", cause, remedy)

    def run_shortlist(self, images: Images) -> Outputs | None:
        rows, columns = images.shape[2:]
        purpose = Purpose(Shapes.covering(self._spec, rows, columns), is_shortlist=True)
        fits = min(rows, columns) >= self._spec.multiple_px
        return runner.run(images) if fits and (runner := self._runner(purpose)) else None

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()

    def _runner(self, purpose: Purpose) -> EngineRunner | None:
        with self._opening:
            if purpose not in self._runners:
                plan = self._plans.get(purpose)
                if plan is None and not purpose.is_shortlist:
                    plan = self.cache.kept_plan(self.variant, purpose.shapes)
                if plan is None:
                    return None
                runner = EngineRunner(self._trt, self._gpu, plan, self.variant, purpose.shapes)
                self._runners[purpose] = runner
            return self._runners[purpose]
