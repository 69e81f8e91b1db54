"""What this machine has, which back end will run, and whether it gives the right answer."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from vetcasa.api.drivers import missing_drivers
from vetcasa.core.errors import InputError
from vetcasa.core.machine import cores_switched_off, is_jetson
from vetcasa.inference import load_bundle, open_backend
from vetcasa.inference.agreement import check_against_onnx
from vetcasa.inference.onnx_runtime import ALL_CORES, runtime_obstacle
from vetcasa.inference.selection import BY_PREFERENCE, choose_backend, obstacle

PACKAGES = ("vetcasa", "numpy", "av", "onnxruntime", "onnxruntime-gpu", "cuda-bindings", "torch")
OPENCV_WHEELS = [
    f"opencv{kind}-python{gui}" for kind in ("", "-contrib") for gui in ("", "-headless")
]


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    is_fault: bool = False

    def __str__(self) -> str:
        return f"{self.subject:<19}{'FAULT: ' * self.is_fault}{self.text}"


def diagnose(model: Path | None, backend: str) -> Iterator[Finding]:
    """Check the installation, a finding at a time, so that a crash leaves the earlier ones."""
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    yield Finding("System", f"{system}, Python {platform.python_version()}")
    versions = _versions()
    yield Finding("Packages", ", ".join(f"{name} {v}" for name, v in versions.items()))
    yield from conflicts(set(versions), is_jetson=is_jetson())
    yield _opencv()
    yield from _processor()
    yield from (Finding("Drivers", text) for text in missing_drivers())
    for name in BY_PREFERENCE:
        cause = obstacle(name)
        yield Finding(f"Back end {name}", f"not available: {cause}" if cause else "available")
    try:
        yield from _inference(model, backend)
    except InputError as error:
        yield Finding("Inference", str(error), is_fault=True)


def _versions() -> dict[str, str]:
    installed = {
        (d.name or "").lower().replace("_", "-"): d.version for d in metadata.distributions()
    }
    wanted = [*PACKAGES, *OPENCV_WHEELS, "tensorrt", "tensorrt-cu12", "tensorrt-cu13"]
    return {name: installed[name] for name in wanted if name in installed}


def conflicts(packages: set[str], *, is_jetson: bool) -> Iterator[Finding]:
    """Find wheels that overwrite each other's files, which pip allows without a word."""
    if {"onnxruntime", "onnxruntime-gpu"} <= packages:
        text = "onnxruntime and onnxruntime-gpu share files; uninstall both and install one"
        yield Finding("Conflict", text, is_fault=True)
    wheels = " and ".join(name for name in OPENCV_WHEELS if name in packages)
    if wheels and is_jetson:
        text = f"pip's OpenCV hides JetPack's; uninstall {wheels}"
        yield Finding("Conflict", text, is_fault=True)
    elif " and " in wheels:
        text = f"{wheels} share files; uninstall them and install one"
        yield Finding("Conflict", text, is_fault=True)


def _opencv() -> Finding:
    try:
        import cv2
    except ImportError as error:
        remedy = "on a Jetson, make the environment with --system-site-packages and keep numpy<2"
        return Finding("OpenCV", f"does not load ({error}); {remedy}", is_fault=True)
    return Finding("OpenCV", cv2.__version__)


def _processor() -> Iterator[Finding]:
    """Name cores that are off. TensorRT runs without them, so that alone is no fault."""
    if cause := runtime_obstacle():
        yield Finding(
            "Processor", f"{cause}; the CPU and the assays of stills need it; {ALL_CORES}"
        )
    elif cores := cores_switched_off():
        yield Finding("Processor", f"{cores}; for full speed, {ALL_CORES}")


def _inference(model: Path | None, backend: str) -> Iterator[Finding]:
    name = choose_backend(backend)
    yield Finding(
        "Will run on", f"{name}, {'as asked' if name == backend else 'the first available'}"
    )
    bundle = load_bundle(model)
    for role, part in bundle.networks.items():
        with open_backend(part, name) as opened:
            error = check_against_onnx(part, opened)
            text = f"{part.manifest.name}, {opened.variant}: passed on its reference frames"
        yield Finding(role.capitalize(), f"{text}, {error:.2%} from the FP32 ONNX output")
