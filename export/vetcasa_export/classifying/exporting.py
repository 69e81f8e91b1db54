"""A classifier's export: INT8 for the CPU, kept only if faster and with the same verdicts."""

from pathlib import Path

import numpy as np
import onnx

from vetcasa.core.errors import InputError
from vetcasa.inference import Bundle, Images
from vetcasa.inference.bundle import REFERENCE_FILE, WEIGHTS_FILE, onnx_file
from vetcasa.inference.cpu_precision import cpu_time_ms, portable_variant
from vetcasa.inference.manifest import VariantName, fastest
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.morphology.classifier import CROPS_PER_CALL, CropClassifier, network_input
from vetcasa_export.bundling import check_destination, publish
from vetcasa_export.classifying.recipe import load_classifier_recipe
from vetcasa_export.classifying.run import learnt_samples
from vetcasa_export.classifying.sets import load_set, read_description
from vetcasa_export.classifying.simulated import simulate_crops
from vetcasa_export.classifying.validation import judge
from vetcasa_export.exporting.quantizing import for_cpu, quantizable_layers
from vetcasa_export.exporting.topology import name_nodes
from vetcasa_export.exporting.variants import reference_error

LEAST_AGREEMENT = 0.99
SIMULATED_FIELDS, CALIBRATION_CROPS = 40, 128
INT8: VariantName = "int8-cpu"


def export_classifier(
    source: Bundle,
    out: Path,
    data: Path | None = None,
    species: str | None = None,
    um_per_px: float | None = None,
    *,
    quantize: bool = True,
) -> str:
    """Write the bundle, and return what became of INT8. `out` may be the source's own folder."""
    check_destination(out)
    manifest = source.manifest
    names = {onnx_file("fp32"), WEIGHTS_FILE, REFERENCE_FILE} & manifest.checksums.keys()
    files = {name: source.read(name) for name in sorted(names)}
    update: dict[str, object] = {"variants": ("fp32",), "cpu_variant": "fp32", "variant_errors": {}}
    model, text = _int8(source, data, species, um_per_px) if quantize else (None, "")
    if model:
        files[onnx_file(INT8)] = model
        errors = {INT8: reference_error(source, model, INT8)}
        plain = portable_variant(INT8)
        update = {"variants": ("fp32", INT8), "cpu_variant": plain, "variant_errors": errors}
    publish(manifest.model_copy(update=update), files, out, table=text)
    return text


def _int8(
    source: Bundle, data: Path | None, species: str | None, um_per_px: float | None
) -> tuple[bytes | None, str]:
    classifier, manifest = CropClassifier(source), source.manifest
    scope, described = classifier.scope, read_description(data) if data else None
    if scope.validation and not (
        described and classifier.validated_for(**described.model_dump(exclude={"assay"}))
    ):
        raise InputError(source.path, "is validated, and must pass again", "give its set as --data")
    if data:
        sets = [load_set(data, species, um_per_px)]
    else:
        recipe = load_classifier_recipe(
            "acrosome-400x" if scope.assay == "acrosome" else scope.assay
        )
        sets = simulate_crops(recipe.model_copy(update={"scope": scope}), SIMULATED_FIELDS, seed=1)
    images = np.concatenate(
        [network_input(s.crops, s.species, scope, manifest.input) for s in sets]
    )
    graph = onnx.load_from_string(source.onnx())
    name_nodes(graph)
    calibration = _batches(images[:: -(-len(images) // CALIBRATION_CROPS)])
    model = for_cpu(graph, quantizable_layers(graph), calibration).SerializeToString()

    before, after = _classes(source.onnx(), images), _classes(model, images)
    agreement = np.mean(before == after)
    times_ms = {"fp32": cpu_time_ms(source, source.onnx()), INT8: cpu_time_ms(source, model)}
    refusal = None
    if agreement < LEAST_AGREEMENT:
        refusal = f"fewer than {LEAST_AGREEMENT:.0%} of the verdicts stay the same"
    elif fastest(times_ms) != INT8:
        refusal = "not 10% faster than fp32 on this CPU"
    elif scope.validation and described:
        unseen = ~np.isin(sets[0].samples, learnt_samples(source))
        given = np.array(manifest.classes)[after[unseen]]
        if not judge(given, sets[0][unseen], manifest.classes[0], described).validation:
            refusal = "it does not pass on the held-back samples"
    text = (
        f"{INT8} takes {times_ms[INT8]:.2g} ms a crop where fp32 takes {times_ms['fp32']:.2g}, and "
        f"gives its verdict on {agreement:.1%} of {len(images):,} crops.\n"
        f"{f'Left out: {refusal}' if refusal else 'Kept'}.\n"
    )
    return None if refusal else model, text


def _batches(images: Images) -> list[Images]:
    return np.split(images, range(CROPS_PER_CALL, len(images), CROPS_PER_CALL))


def _classes(model: bytes, images: Images) -> np.ndarray:
    with OnnxRuntimeBackend(model, "fp32") as backend:
        return np.concatenate([backend.run(batch).argmax(axis=1) for batch in _batches(images)])
