"""Pruning a bundle's detector, and training it back to health."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from vetcasa.inference import Bundle
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import read_network, write_bundle
from vetcasa_export.pruning import count_macs, prune
from vetcasa_export.training.loop import Report
from vetcasa_export.training.recipe import recipe_for
from vetcasa_export.training.run import Run
from vetcasa_export.training.scenes import Picture

FRAME_PX = (480, 640)
SALIENCY_BATCHES = 32


def share_of_macs(bundle: Bundle) -> float:
    """The detector's multiply-adds as a share of its architecture's before any pruning."""
    architecture = bundle.manifest.architecture
    unpruned = build_network(architecture.name, **architecture.options)
    return count_macs(read_network(bundle), FRAME_PX) / count_macs(unpruned, FRAME_PX)


def prune_and_recover(
    source: Bundle,
    out: Path,
    *,
    keep_macs: float,
    labelled: Sequence[Picture],
    steps: int | None,
    seed: int,
    teacher: Bundle | None,
    checkpoint: Path,
    report: Report,
) -> Bundle:
    """`keep_macs` is a share of the unpruned architecture's. Inner bundles stay as they are."""
    run = Run(recipe_for(source, "recover"), labelled, steps, seed, teacher)
    network = read_network(source).to(run.device)

    pruned = prune(
        network,
        keep_macs=keep_macs / share_of_macs(source),
        size=FRAME_PX,
        losses=run.losses(SALIENCY_BATCHES),
    )
    widths = (str(layer.out_channels) for layer in pruned.modules() if isinstance(layer, nn.Conv2d))
    report(f"pruned to widths {' '.join(widths)}")
    run.fit_detector(pruned, checkpoint=run.checkpoint(checkpoint, pruned), report=report)
    training = {**run.record, "keep_macs": keep_macs, "from": source.manifest.training}
    manifest = source.manifest.model_copy(update={"training": training})
    return write_bundle(pruned, manifest, out, source.reference_frames(), inner=source.inner)
