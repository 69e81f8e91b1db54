"""One network at each precision, and which of them may ship."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import onnx

from vetcasa.inference import Backend, Bundle, Images
from vetcasa.inference.agreement import output_error
from vetcasa.inference.bundle import WEIGHTS_FILE
from vetcasa.inference.cpu_precision import cpu_time_ms
from vetcasa.inference.manifest import CPU_VARIANTS, VariantName
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.pipeline.networks import Networks
from vetcasa_export.bundling import read_network
from vetcasa_export.exporting.aware import module_of, recover
from vetcasa_export.exporting.gate import Accuracy, breach
from vetcasa_export.exporting.half import to_half, with_half_rounding
from vetcasa_export.exporting.quantizing import (
    for_cpu,
    for_tensorrt,
    quantizable_layers,
    shares_of_work,
)
from vetcasa_export.exporting.topology import name_nodes
from vetcasa_export.onnx_graph import OPSET

# A bundle promises 0.01 and 2%. The two networks' changes add up, and the count
# moves more on a bench with many doubtful cells than on the gate's mix of benches.
F1_LOSS, COUNT_CHANGE = 0.005, 0.0075
FLOAT_SHARES = (0.12, 0.25, 0.5, 0.75)
"""Of the layers, the most sensitive that stay in float, tried in turn when INT8 fails."""
PROBES = 2
"""Calibration batches on which each layer's sensitivity is measured."""


@dataclass(frozen=True)
class Variant:
    name: VariantName
    model: bytes
    accuracy: Accuracy
    cpu_ms: float | None = None
    """Per image on one thread, for the variants that a CPU would run."""
    int8_layers: int = 0
    int8_share: float = 0
    """Of the multiply-adds."""
    is_retrained: bool = False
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

    def opened(part: Bundle) -> Backend:
        name = variant if variant in part.manifest.variants else "fp32"
        return as_deployed(onnx.load_from_string(part.onnx(name)), name)

    backends: dict[str, Any] = {role: opened(part) for role, part in bundle.networks.items()}
    return Networks(bundle, **backends)


def reference_error(bundle: Bundle, model: bytes, name: VariantName) -> float:
    """What a back end's check allows a variant: see `check_against_onnx`."""
    frames = bundle.reference_frames()
    expected = OnnxRuntimeBackend(bundle.onnx(), "fp32").run(frames)
    actual = as_deployed(onnx.load_from_string(model), name).run(frames)
    return round(output_error(actual, expected), 4)


class VariantMaker:
    """`measure` gives the network's accuracy on a back end.

    `lessons` gives inputs for quantization-aware recovery. Without it there is none.
    """

    def __init__(
        self,
        bundle: Bundle,
        calibration: Sequence[Images],
        measure: Callable[[Backend], Accuracy],
        original: Accuracy,
        lessons: Callable[[], Sequence[Images]] | None = None,
    ) -> None:
        self._bundle, self._calibration = bundle, calibration
        self._measure, self._original = measure, original
        self._model = onnx.load_from_string(bundle.onnx())
        if max(entry.version for entry in self._model.opset_import) < OPSET:  # a wrapped model
            self._model = onnx.version_converter.convert_version(self._model, OPSET)
        name_nodes(self._model)
        self._layers = quantizable_layers(self._model, _output_modules(bundle))
        is_trainable = bundle.manifest.decoder == "points" and _output_modules(bundle)
        self._lessons = lessons if is_trainable else None
        self._gpu_layers = quantizable_layers(
            self._model, _output_modules(bundle), with_first=bool(self._lessons)
        )

    def make(self, without: Collection[str] = ()) -> Iterator[Variant]:
        model = self._bundle.onnx()
        yield Variant("fp32", model, self._original, cpu_time_ms(self._bundle, model))
        if "fp16" not in without:
            yield self._measured("fp16", to_half(self._model))
        if not (self._layers and self._calibration and self._original.is_comparable):
            return
        if "int8-gpu" not in without:
            yield _first_kept(self._for_gpu())
        if "int8-cpu" not in without:
            variant = _first_kept(self._for_cpu())
            yield replace(variant, cpu_ms=cpu_time_ms(self._bundle, variant.model))

    def _for_cpu(self) -> Iterator[Variant]:
        for layers in self._selections(self._layers):
            yield self._int8("int8-cpu", for_cpu(self._model, layers, self._calibration), layers)

    def _for_gpu(self) -> Iterator[Variant]:
        """As calibrated, and then with ever more layers in float, retrained if it can be."""
        model, calibration = self._model, self._calibration
        selections = self._selections(self._gpu_layers)
        every = next(selections)
        yield self._int8("int8-gpu", for_tensorrt(model, every, calibration), every)
        if not self._lessons:
            for layers in selections:
                yield self._int8("int8-gpu", for_tensorrt(model, layers, calibration), layers)
            return
        lessons = self._lessons()
        for layers in chain([every], selections):
            modules = [module_of(node) for node in model.graph.node if node.name in layers]
            quantized = recover(self._bundle, modules, lessons)
            yield replace(self._int8("int8-gpu", quantized, layers), is_retrained=True)

    def _selections(self, layers: list[str]) -> Iterator[list[str]]:
        """Every layer that may be INT8, and then ever fewer: the sensitive ones stay in float."""
        yield layers
        for count in sorted({int(share * len(layers)) for share in FLOAT_SHARES} - {0}):
            yield [layer for layer in self._by_sensitivity if layer in layers][count:]

    def _int8(self, name: VariantName, model: onnx.ModelProto, layers: list[str]) -> Variant:
        share = sum(self._shares[layer] for layer in layers)
        return replace(self._measured(name, model), int8_layers=len(layers), int8_share=share)

    def _measured(self, name: VariantName, model: onnx.ModelProto) -> Variant:
        with as_deployed(model, name) as backend:
            accuracy = self._measure(backend)
        refusal = breach(accuracy, self._original, f1_loss=F1_LOSS, count_change=COUNT_CHANGE)
        return Variant(name, model.SerializeToString(), accuracy, refusal=refusal)

    @cached_property
    def _shares(self) -> dict[str, float]:
        return shares_of_work(self._model, self._calibration[0])

    @cached_property
    def _by_sensitivity(self) -> list[str]:
        """The layers, first the one that alone in INT8 changes the output most for its work."""
        probes = self._calibration[:PROBES]

        def outputs(model: onnx.ModelProto) -> np.ndarray:
            with as_deployed(model, "int8-gpu") as backend:
                return np.concatenate([backend.run(images) for images in probes])

        expected = outputs(self._model)
        errors = {
            layer: output_error(outputs(for_tensorrt(self._model, [layer], probes)), expected)
            for layer in self._gpu_layers
        }
        return sorted(errors, key=lambda layer: -(errors[layer] ** 2) / self._shares[layer])


def _first_kept(attempts: Iterator[Variant]) -> Variant:
    """Return the first that passes the gate, or else the last."""
    for variant in attempts:
        if not variant.refusal:
            break
    return variant


def _output_modules(bundle: Bundle) -> list[str]:
    if WEIGHTS_FILE not in bundle.manifest.checksums:
        return []
    network = read_network(bundle)
    outputs = set(network.output_layers)  # type: ignore[arg-type]
    return [name for name, module in network.named_modules() if module in outputs]
