"""The TensorRT back end."""

import threading

from vetcasa.inference.backend import Backend, Images, Outputs
from vetcasa.inference.bundle import Bundle
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.engines.cache import EngineCache
from vetcasa.inference.engines.cuda import Gpu
from vetcasa.inference.engines.runner import EngineRunner


class TensorRTBackend(Backend):
    """Runs the variant chosen for this GPU, through whichever engine covers the frames' size."""

    name = "tensorrt"

    def __init__(self, bundle: Bundle, trt: TensorRT, gpu: Gpu) -> None:
        self._spec = bundle.manifest.input
        self.cache = EngineCache(bundle, trt, gpu)
        self.variant = self.cache.choice().variant
        self.batch = Shapes.covering(self._spec).largest[0]
        self._runners: dict[Shapes, EngineRunner] = {}
        self._opening = threading.Lock()

    def run(self, images: Images) -> Outputs:
        shapes = Shapes.covering(self._spec, *images.shape[2:])
        with self._opening:
            if shapes not in self._runners:
                self._runners[shapes] = self.cache.runner(self.variant, shapes)
        return self._runners[shapes].run(images)

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()
