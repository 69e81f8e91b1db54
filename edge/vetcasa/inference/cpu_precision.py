"""Whether this CPU runs a network in FP32 or in INT8."""

import fcntl
import os
import re
import time

from vetcasa.core.errors import InputError
from vetcasa.core.machine import cache_folder, read_system
from vetcasa.inference.backend import tiled, time_per_image_ms
from vetcasa.inference.bundle import Bundle, checksum, onnx_file
from vetcasa.inference.engines.build import Shapes
from vetcasa.inference.manifest import CPU_VARIANTS, VariantName, fastest
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend, import_onnxruntime

SETTING = "VETCASA_CPU_PRECISION"
DOT_PRODUCTS = {"avx512_vnni", "avx_vnni", "asimddp"}
"""Linux's names for the instructions that make INT8 fast, on x86-64 and on Arm."""


def has_dot_products() -> bool:
    return bool(DOT_PRODUCTS.intersection(_processor().split()))


def portable_variant(fastest_here: VariantName) -> VariantName:
    """Return the `cpu_variant` for a manifest, given the variant that is fastest on this CPU.

    What is faster only with dot products must not be wished on a CPU that lacks them.
    """
    return "fp32" if has_dot_products() else fastest_here


def choose_cpu_variant(bundle: Bundle) -> VariantName:
    """Return the variant to run. With dot products both are timed, once, so that runs agree."""
    setting = os.environ.get(SETTING, "").strip().lower()
    if setting not in ("", "auto", "fixed"):
        raise InputError(SETTING, f"is {setting!r}", "set it to auto or fixed")
    if setting == "fixed" or "int8-cpu" not in bundle.manifest.variants or not has_dot_products():
        return bundle.manifest.cpu_variant
    models = [bundle.manifest.checksums[onnx_file(name)] for name in CPU_VARIANTS]
    key = "\n".join([_processor(), import_onnxruntime().__version__, *models])
    record = cache_folder() / "cpu" / checksum(key.encode())[:24]
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        with record.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # processes that start together must agree too
            file.seek(0)
            recorded = file.read()
            if (variant := next((v for v in CPU_VARIANTS if v.encode() == recorded), None)) is None:
                variant = fastest({v: cpu_time_ms(bundle, bundle.onnx(v)) for v in CPU_VARIANTS})
                file.truncate(0)
                file.write(variant.encode())
    except OSError:  # with no record, each run might choose differently
        return bundle.manifest.cpu_variant
    return variant


def cpu_time_ms(bundle: Bundle, model: bytes) -> float:
    """Time a frame of 640 x 480, or of the size that the model fixes, or a crop in a batch."""
    spec = bundle.manifest.input
    shape = (8 if spec.crop_px else 1, *Shapes.covering(spec).usual[1:])
    with OnnxRuntimeBackend(model, "fp32") as backend:
        # The thread's own time, so that other work cannot sway the choice.
        return time_per_image_ms(backend, tiled(bundle.reference_frames(), shape), time.thread_time)


def _processor() -> str:
    """Return the first core's model and instructions."""
    first = read_system("proc/cpuinfo").partition("\n\n")[0]
    return "\n".join(re.findall(r"^(?:model|flags|Features|CPU part).*", first, re.M))
