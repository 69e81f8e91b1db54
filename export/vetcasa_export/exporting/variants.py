"""One network at each precision, and which of them may ship."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import onnx

from vetcasa.inference import Backend, Bundle, Images
from vetcasa.inference.agreement import output_error
from vetcasa.inference.backend import tiled, time_per_image_ms
from vetcasa.inference.bundle import WEIGHTS_FILE
from vetcasa.inference.engines.build import Shapes
from vetcasa.inference.manifest import CPU_VARIANTS, VariantName, fastest
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.pipeline.networks import Networks
from vetcasa_export.bundling import read_network
from vetcasa_export.exporting.gate import Accuracy, breach
from vetcasa_export.exporting.half import to_half, with_half_rounding
from vetcasa_export.exporting.quantizing import for_cpu, for_tensorrt, quantizable_layers
from vetcasa_export.exporting.topology import name_nodes
from vetcasa_export.onnx_graph import OPSET

# A bundle promises 0.01 and 2%. The two networks' changes add up, and the count
# moves more on a bench with many doubtful cells than on the gate's mix of benches.
F1_LOSS, COUNT_CHANGE = 0.005, 0.0075
FLOAT_SHARES = (0.1, 0.25, 0.5, 0.75)
"""Of the layers, the most sensitive that stay in float, tried in turn when INT8 fails."""
PROBES = 2
"""Calibration batches on which each layer's sensitivity is measured."""

Quantizer = Callable[[onnx.ModelProto, Collection[str], Sequence[Images]], onnx.ModelProto]
_QUANTIZERS: dict[VariantName, Quantizer] = {"int8-gpu": for_tensorrt, "int8-cpu": for_cpu}


@dataclass(frozen=True)
class Variant:
    name: VariantName
    model: bytes
    accuracy: Accuracy
    cpu_ms: float | None = None
    """Per image on one thread, for the variants that a CPU would run."""
    int8_layers: int = 0
    refusal: str | None = None


def as_deployed(model: onnx.ModelProto, name: VariantName) -> Backend:
    """A variant on the CPU, with the precision that it has where it is meant to run."""
    as_run = model if name in CPU_VARIANTS else with_half_rounding(model)
    return OnnxRuntimeBackend(as_run.SerializeToString(), name)


def variants_of(bundle: Bundle) -> list[VariantName]:
    """Those of any of its networks."""
    return list(dict.fromkeys(v for p in bundle.networks.values() for v in p.manifest.variants))


def networks_at(bundle: Bundle, variant: VariantName) -> Networks:
    """Each network as deployed at that precision, or in FP32 where export left it out."""
    parts = bundle.networks.values()
    names = (variant if variant in part.manifest.variants else "fp32" for part in parts)
    models = ((onnx.load_from_string(p.onnx(n)), n) for p, n in zip(parts, names, strict=True))
    return Networks(bundle, *(as_deployed(*model) for model in models))


def reference_error(bundle: Bundle, model: bytes, name: VariantName) -> float:
    """What a back end's check allows a variant: see `check_against_onnx`."""
    frames = bundle.reference_frames()
    expected = OnnxRuntimeBackend(bundle.onnx(), "fp32").run(frames)
    actual = as_deployed(onnx.load_from_string(model), name).run(frames)
    return round(output_error(actual, expected), 4)


def cpu_time_ms(bundle: Bundle, model: bytes) -> float:
    """For a frame of 640 x 480, or of the size that the model fixes, or a crop in a batch."""
    spec = bundle.manifest.input
    shape = (8 if spec.crop_px else 1, *Shapes.covering(spec).usual[1:])
    with OnnxRuntimeBackend(model, "fp32") as backend:
        # The thread's own time, so that other work on the workstation cannot sway the choice.
        return time_per_image_ms(backend, tiled(bundle.reference_frames(), shape), time.thread_time)


class VariantMaker:
    """`measure` gives the network's accuracy on a back end."""

    def __init__(
        self,
        bundle: Bundle,
        calibration: Sequence[Images],
        measure: Callable[[Backend], Accuracy],
        original: Accuracy,
    ) -> None:
        self._bundle, self._calibration = bundle, calibration
        self._measure, self._original = measure, original
        self._model = onnx.load_from_string(bundle.onnx())
        if max(entry.version for entry in self._model.opset_import) < OPSET:  # a wrapped model
            self._model = onnx.version_converter.convert_version(self._model, OPSET)
        name_nodes(self._model)
        self._layers = quantizable_layers(self._model, _output_modules(bundle))

    def make(self, without: Collection[str] = ()) -> Iterator[Variant]:
        model = self._bundle.onnx()
        yield (fp32 := Variant("fp32", model, self._original, cpu_time_ms(self._bundle, model)))
        if "fp16" not in without:
            yield self._measured("fp16", to_half(self._model))
        if not (self._layers and self._calibration and self._original.is_comparable):
            return
        for name, quantize in _QUANTIZERS.items():
            if name in without:
                continue
            for variant in self._attempts(name, quantize):
                if name in CPU_VARIANTS:
                    variant = replace(variant, cpu_ms=cpu_time_ms(self._bundle, variant.model))
                    if fastest({v.name: v.cpu_ms or 0 for v in (fp32, variant)}) == "fp32":
                        variant = replace(variant, refusal="not 10% faster than fp32 on this CPU")
                        break  # more layers in float would not speed it up
                if not variant.refusal:
                    break
            yield variant

    def _attempts(self, name: VariantName, quantize: Quantizer) -> Iterator[Variant]:
        """With every layer in INT8, then with ever more of the sensitive ones in float."""
        for count in sorted({0, *(int(share * len(self._layers)) for share in FLOAT_SHARES)}):
            layers = self._by_sensitivity[count:] if count else self._layers
            model = quantize(self._model, layers, self._calibration)
            yield replace(self._measured(name, model), int8_layers=len(layers))

    def _measured(self, name: VariantName, model: onnx.ModelProto) -> Variant:
        with as_deployed(model, name) as backend:
            accuracy = self._measure(backend)
        refusal = breach(accuracy, self._original, f1_loss=F1_LOSS, count_change=COUNT_CHANGE)
        return Variant(name, model.SerializeToString(), accuracy, refusal=refusal)

    @cached_property
    def _by_sensitivity(self) -> list[str]:
        """The layers, first the one that changes the output most when it alone is INT8."""
        probes = self._calibration[:PROBES]

        def outputs(model: onnx.ModelProto) -> np.ndarray:
            with as_deployed(model, "int8-gpu") as backend:
                return np.concatenate([backend.run(images) for images in probes])

        expected = outputs(self._model)
        errors = {
            layer: output_error(outputs(for_tensorrt(self._model, [layer], probes)), expected)
            for layer in self._layers
        }
        return sorted(errors, key=errors.__getitem__, reverse=True)


def _output_modules(bundle: Bundle) -> list[str]:
    if WEIGHTS_FILE not in bundle.manifest.checksums:
        return []
    network = read_network(bundle)
    outputs = set(network.output_layers)  # type: ignore[arg-type]
    return [name for name, module in network.named_modules() if module in outputs]
