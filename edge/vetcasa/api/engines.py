"""Building a model's TensorRT engines ahead of the first analysis."""

from collections.abc import Iterator
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.detection.tiles import is_tiled
from vetcasa.inference import load_bundle
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.inference.selection import obstacle, start_tensorrt


def build_engines(
    model: Path | None, *, size_px: tuple[int, int] | None = None, rebuild: bool = False
) -> Iterator[str]:
    """Build, check and time the engines that the cache lacks, and report a line at a time.

    `size_px` is a width and height that the standard engines may not cover, before any binning.
    """
    bundle = load_bundle(model)
    if cause := obstacle("tensorrt"):
        raise InputError("engine", cause, "see docs/install.md; the CPU needs no engine")

    from vetcasa.inference.engines.build import Shapes
    from vetcasa.inference.engines.cache import EngineCache

    trt, gpu = start_tensorrt()
    yield f"TensorRT {trt.version} on {gpu.description}"
    for role, part in (bundle.networks | {"forms": load_bundle(BUILT_IN_FOLDER / "forms")}).items():
        cache = EngineCache(part, trt, gpu)
        choice = cache.choice(again=rebuild, retry=True)
        yield f"{role.capitalize()}: runs {choice.variant}, from {cache.folder}"
        for trial in choice.trials:
            if trial.refusal:
                yield f"  {trial.variant:<9}refused: {trial.refusal}"
            else:
                speed = f"{trial.ms_per_image:.3g} ms an image"
                yield f"  {trial.variant:<9}{speed}, {trial.error:.2%} from the FP32 ONNX output"
        cache.standard_plans(choice.variant, retry=True)
        spec = part.manifest.input
        if size_px and not (spec.crop_px or is_tiled(part.manifest)):
            rows, columns = (-(-side // spec.binning) for side in size_px[::-1])
            cache.plan(choice.variant, Shapes.covering(spec, rows, columns))
