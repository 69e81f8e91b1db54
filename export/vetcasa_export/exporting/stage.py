"""The steps of an export, in order."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from vetcasa.core.errors import InputError
from vetcasa.inference import Backend, Bundle, HeadLengths, Images, Outputs
from vetcasa.inference.bundle import REFERENCE_FILE, WEIGHTS_FILE, onnx_file
from vetcasa.inference.cpu_precision import cpu_time_ms, portable_variant
from vetcasa.inference.manifest import fastest
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa_export.bundling import check_destination, publish
from vetcasa_export.exporting.gate import (
    CALIBRATION_SEED,
    Accuracy,
    Gate,
    breach,
    scenes,
)
from vetcasa_export.exporting.recovery import prune_and_recover, share_of_macs
from vetcasa_export.exporting.shortlisting import shortlist_files
from vetcasa_export.exporting.table import markdown_table
from vetcasa_export.exporting.variants import (
    Variant,
    VariantMaker,
    reference_error,
)
from vetcasa_export.scoring import find_sperm
from vetcasa_export.training.checkpoint import checkpoint_path
from vetcasa_export.training.loop import Report
from vetcasa_export.training.scenes import Picture

CALIBRATION_SCENES, CALIBRATION_BATCHES = 64, 16
AWARE_SCENES = 600
USUAL_HEADS = HeadLengths(low=7.5, target=9.5, high=12)
"""For a wrapped model that states no head lengths."""
PRUNED_COUNT_CHANGE = 0.03
"""A retrained network sits differently at the threshold, without being the worse for it."""

Rows = list[tuple[str, Variant]]


@dataclass(frozen=True)
class Pruning:
    keep_macs: float
    f1_loss: float
    steps: int | None = None
    teacher: Bundle | None = None
    seed: int = 1


def export_bundle(
    source: Bundle,
    out: Path,
    pruning: Pruning,
    labelled: Sequence[Picture],
    report: Report,
    without: Collection[str] = (),
) -> tuple[Bundle, str]:
    """Write the bundle, and return it with its table. `out` may be the source's own folder."""
    if source.manifest.task != "detect":
        raise InputError(source.path, "is not a detector", "give a detector's bundle")
    check_destination(out)
    heads = source.manifest.head_length_px or USUAL_HEADS
    gate = Gate(heads, labelled)
    unpruned = _baseline(source, gate)
    if not unpruned.accuracy.is_comparable:
        report("The model finds too few of the test scenes' cells to weigh a change by.")
    checkpoint = checkpoint_path(out, "recovery")
    with tempfile.TemporaryDirectory() as scratch:
        bundle, baseline, rows = source, unpruned, Rows()
        prunable = WEIGHTS_FILE in source.manifest.checksums and unpruned.accuracy.is_comparable
        if prunable and share_of_macs(source) > pruning.keep_macs:
            pruned = prune_and_recover(
                source,
                Path(scratch) / "pruned",
                keep_macs=pruning.keep_macs,
                labelled=labelled,
                steps=pruning.steps,
                seed=pruning.seed,
                teacher=pruning.teacher,
                checkpoint=checkpoint,
                report=lambda line: report(f"recovery: {line}"),
            )
            trial = _baseline(pruned, gate)
            limits = {"f1_loss": pruning.f1_loss, "count_change": PRUNED_COUNT_CHANGE}
            if refusal := breach(trial.accuracy, unpruned.accuracy, **limits):
                rows.append(("pruned detector", replace(trial, refusal=refusal)))
            else:
                outcome = f"pruned to {share_of_macs(pruned):.0%} of the multiply-adds"
                rows.append(("unpruned detector", replace(unpruned, refusal=outcome)))
                bundle, baseline = pruned, trial

        drawn = cache(partial(scenes, heads, seed=CALIBRATION_SEED, labelled=labelled))
        made = _variants(bundle, gate, baseline.accuracy, drawn, without, report)
        rows += [(role, variant) for role, variants in made.items() for variant in variants]
        table = markdown_table(rows)
        inner = {
            role: _publish(part, made[role], Path(scratch) / role, is_follower=role == "follower")
            if role in made
            else part
            for role, part in bundle.inner.items()
        }
        exported = _publish(bundle, made["detector"], out, inner, table)
    if bundle is not source:  # a refused recovery stays, so that another limit costs no training
        checkpoint.unlink(missing_ok=True)
    return exported, table


def _baseline(bundle: Bundle, gate: Gate) -> Variant:
    model = bundle.onnx()
    with OnnxRuntimeBackend(model, "fp32") as backend:
        return Variant("fp32", model, gate.measure(bundle, backend), cpu_time_ms(bundle, model))


@dataclass
class _Recorder(Backend):
    """Keeps what a network is given, which is what it must be calibrated on."""

    backend: Backend
    inputs: list[Images] = field(default_factory=list)

    def run(self, images: Images) -> Outputs:
        self.inputs.append(images)
        return self.backend.run(images)

    def batches(self) -> list[Images]:
        images = [image for batch in self.inputs for image in batch]
        count = min(CALIBRATION_BATCHES, len(images))
        return [np.stack(images[start::count]) for start in range(count)]

    def close(self) -> None:
        self.backend.close()


def _variants(
    bundle: Bundle,
    gate: Gate,
    original: Accuracy,
    drawn: Callable[[int], Sequence[Picture]],
    without: Collection[str],
    report: Report,
) -> dict[str, list[Variant]]:
    """Make each network's variants. `original` is the detector's accuracy in FP32.

    `drawn` gives that many scenes.
    """

    def inputs(part: Bundle, count: int) -> list[Images]:
        with _Recorder(OnnxRuntimeBackend(part.onnx(), "fp32")) as recorder:
            for picture in drawn(count):
                find_sperm(part, recorder, picture)
        return recorder.batches()

    made: dict[str, list[Variant]] = {}
    for role, part in bundle.networks.items():
        if part is bundle.verifier:  # it sees a few crops a second, so FP32 costs next to nothing
            continue
        before = original if part is bundle else _baseline(part, gate).accuracy
        made[role] = []
        calibration = inputs(part, CALIBRATION_SCENES)
        # Retraining takes minutes, and is worth that only for the network that sees every frame.
        lessons = None if part.follower else partial(inputs, part, AWARE_SCENES)
        maker = VariantMaker(part, calibration, partial(gate.measure, part), before, lessons)
        for variant in maker.make(without):
            report(f"{role}, {variant.name}: {variant.refusal or 'kept'}")
            made[role].append(variant)
    return made


def _publish(
    bundle: Bundle,
    variants: Sequence[Variant],
    out: Path,
    inner: Mapping[str, Bundle] = {},
    table: str = "",
    *,
    is_follower: bool = False,
) -> Bundle:
    kept = {variant.name: variant.model for variant in variants if not variant.refusal}
    files = {onnx_file(name): model for name, model in kept.items()}
    if is_follower:
        files |= shortlist_files(bundle, kept)
    for name in sorted({WEIGHTS_FILE, REFERENCE_FILE} & bundle.manifest.checksums.keys()):
        files[name] = bundle.read(name)
    times = {v.name: v.cpu_ms for v in variants if v.cpu_ms is not None and not v.refusal}
    update = {
        "variants": tuple(kept),
        "variant_errors": {name: reference_error(bundle, kept[name], name) for name in kept},
        "cpu_variant": portable_variant(fastest(times)),
    }
    return publish(bundle.manifest.model_copy(update=update), files, out, inner=inner, table=table)
