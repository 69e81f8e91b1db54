"""The product and its doubles against NVIDIA's own software, which `make test` installs."""

import enum
import inspect
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.inference import tensorrt_double
from vetcasa.inference import load_bundle
from vetcasa.inference.backend import BackendError
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.manifest import GPU_VARIANTS

# The bindings import beside libraries that only have these names, and then describe themselves.
LINKED = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry
getNvOnnxParserVersion getPluginRegistry initLibNvInferPlugins"""
DESCRIBE = """
import json, sys, tensorrt_bindings as trt
print(json.dumps({
    name: {member: str(getattr(getattr(trt, name), member).__doc__)
           for member in dir(getattr(trt, name))
           if member == "__init__" or not member.startswith("_")}
    for name in sys.argv[1:]
}))
"""
DOUBLES = {
    name: value
    for name, value in vars(tensorrt_double).items()
    if inspect.isclass(value) and value.__module__ == tensorrt_double.__name__
}


def require(present, what):
    if not present:
        expected = os.environ.get("CI") and platform.machine() == "x86_64"
        (pytest.fail if expected else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="module", params=["10.3.0", "11.4.0.106"])
def real_classes(request, tmp_path_factory):
    """By class and member, the documentation, which starts with the signatures."""
    bindings, libraries = (
        Path(sys.prefix, "tensorrt", request.param),
        tmp_path_factory.mktemp("lib"),
    )
    require(bindings.is_dir(), f"tensorrt-cu12-bindings {request.param}")
    source = "".join(f"void {name}(void) {{}}" for name in LINKED.split())
    for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        file = libraries / f"lib{name}.so.{request.param.split('.')[0]}"
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", file], input=source.encode(), check=True)
    environment = os.environ | {"PYTHONPATH": str(bindings)}
    search = filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")])
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(search)
    return json.loads(
        subprocess.check_output([sys.executable, "-c", DESCRIBE, *DOUBLES], env=environment)
    )


def signatures(documentation):
    """For each overload, each parameter's name, type and default mark, and the result's type."""
    text = re.sub(r"\w+_bindings\.\w+\.|<[^<>]*>", "", documentation)
    text = text.replace("typing.SupportsInt", "int")
    for listed, result in re.findall(r"^(?:\d\. )?\w+\(self: \w+(.*)\) -> (\S+)", text, re.M):
        yield re.findall(r", (\w+): ([\w.]+)( =)?", listed), result


def fits(function, parameters, result):
    """The same parameters in the same order, none missing, and any stated type the same."""
    own = inspect.signature(function)
    names = list(own.parameters)[1:]
    types = {name: kind for name, kind, _ in parameters} | {"return": result}
    return (
        names == [name for name, _, _ in parameters[: len(names)]]
        and all(optional for _, _, optional in parameters[len(names) :])
        and all(
            getattr(kind, "__name__", str(kind)) == types[name]
            for name, kind in function.__annotations__.items()
        )
    )


@pytest.mark.parametrize("name", DOUBLES)
def test_the_tensorrt_double_has_only_what_the_real_bindings_have(real_classes, name):
    double, real = DOUBLES[name], real_classes[name]
    members = double.__members__ if issubclass(double, enum.Enum) else vars(double)
    for member, value in members.items():
        if member.startswith("_") and member != "__init__":
            continue
        assert member in real
        if inspect.isfunction(value):
            assert any(fits(value, *overload) for overload in signatures(real[member])), member


def test_a_wrong_signature_would_be_caught(real_classes):
    def renamed(self, stream: int) -> bool: ...
    def retyped(self, stream_handle: str) -> bool: ...
    def short(self) -> bool: ...

    (overload,) = signatures(real_classes["IExecutionContext"]["execute_async_v3"])
    assert not any(fits(function, *overload) for function in (renamed, retyped, short))


def test_the_driver_double_has_the_real_signatures(driver):
    from cuda.bindings import driver as real

    for name in filter(lambda name: name.startswith("cu"), dir(driver)):
        own, expected = (inspect.signature(getattr(module, name)) for module in (driver, real))
        assert list(own.parameters) == list(expected.parameters), name


@pytest.fixture(scope="module")
def nvidia_builder():
    """TensorRT-RTX has TensorRT 11's parser and builder API, and builds without a GPU."""
    try:
        import tensorrt_rtx
    except ImportError:
        require(False, "tensorrt-rtx")
    return TensorRT(tensorrt_rtx)


@pytest.mark.parametrize("variant", GPU_VARIANTS)
@pytest.mark.parametrize("role", ["detector", "follower"])
@pytest.mark.parametrize("model", ["shipped", "fresh"])
def test_nvidia_builds_every_gpu_variant(nvidia_builder, small_bundle, model, role, variant):
    bundle = (load_bundle() if model == "shipped" else small_bundle).networks[role]
    if variant not in bundle.manifest.variants:
        pytest.skip("export left this variant out")
    for size_px in [(480, 640), (4000, 6000)]:
        shapes = Shapes.covering(bundle.manifest.input, *size_px)
        assert len(nvidia_builder.build(bundle.onnx(variant), shapes)) > 1000


@pytest.mark.parametrize("variant", GPU_VARIANTS)
def test_nvidia_builds_the_shortlist_at_every_standard_size(nvidia_builder, variant):
    follower = load_bundle().follower
    for shapes in Shapes.standard(follower.manifest.input):
        assert len(nvidia_builder.build(follower.shortlist(variant), shapes)) > 1000


def test_nvidia_builds_the_verifier(nvidia_builder):
    verifier = load_bundle().verifier
    (shapes,) = Shapes.standard(verifier.manifest.input)
    assert len(nvidia_builder.build(verifier.onnx(), shapes)) > 1000


@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
def test_nvidia_builds_every_standard_size_and_gives_a_timing_cache(nvidia_builder, small_bundle):
    """TensorRT-RTX takes the calls, but measures nothing, and cannot read a cache with no GPU."""
    for shapes in Shapes.standard(small_bundle.manifest.input):
        timings = bytearray()
        assert len(nvidia_builder.build(small_bundle.onnx("fp16"), shapes, timings)) > 1000
        assert timings


def test_nvidia_builds_a_box_detector_with_attention(nvidia_builder, tmp_path):
    from tests.export.networks import write_with_gpu_variants

    bundle = write_with_gpu_variants("yolo11", tmp_path / "model", classes=1, width=0.25)
    for variant in ("fp16", "int8-gpu"):
        shapes = Shapes.covering(bundle.manifest.input)
        assert len(nvidia_builder.build(bundle.onnx(variant), shapes)) > 1000


def test_nvidias_parser_refuses_the_cpu_form_of_int8(nvidia_builder, small_bundle):
    import onnx

    from vetcasa_export.exporting.quantizing import for_cpu, quantizable_layers

    model = onnx.load_from_string(small_bundle.onnx())
    unsigned = for_cpu(model, quantizable_layers(model), [small_bundle.reference_frames()])
    shapes = Shapes.covering(small_bundle.manifest.input)
    with pytest.raises(BackendError, match=r"cannot read the model \(.+\)"):
        nvidia_builder.build(unsigned.SerializeToString(), shapes)
