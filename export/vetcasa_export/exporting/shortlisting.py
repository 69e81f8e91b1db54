"""A follower's shortlist graphs. `vetcasa.inference.shortlist` says what they give."""

import io
from collections.abc import Mapping

import numpy as np
import onnx

from vetcasa.detection.points import OFFSETS, PINHEADS, SCORES, SIZES
from vetcasa.imaging import TILE_PX
from vetcasa.inference import Bundle, Images
from vetcasa.inference.backend import tiled
from vetcasa.inference.bundle import SHORTLIST_REFERENCE_FILE, shortlist_file
from vetcasa.inference.manifest import GPU_VARIANTS, VariantName
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.inference.shortlist import KEPT_VOTES
from vetcasa_export.exporting.nodes import Nodes
from vetcasa_export.exporting.normalising import normalised

GROUP_VOTES = 8 * KEPT_VOTES
"""More would copy less, but send thinner fields back for their whole maps."""
MOSAIC_PX = 256
"""The side of a reference frame before binning."""
NO_VOTE = -1e4
"""The logit of the slots that only fill the last groups up."""


def shortlist_files(follower: Bundle, models: Mapping[VariantName, bytes]) -> dict[str, bytes]:
    """Return by file name each GPU variant's shortlist graph, and their reference.

    There are none for a follower whose input or decoding the graph cannot stand in for.
    """
    manifest, spec = follower.manifest, follower.manifest.input
    tile_px = TILE_PX // spec.binning
    fits = (manifest.decoder, spec.contrast, spec.multiple_px) == ("points", "local", tile_px)
    if not fits or "cluster_cells" in manifest.thresholds:
        return {}
    files = {
        shortlist_file(name): with_shortlist(model, tile_px)
        for name, model in models.items()
        if name in GPU_VARIANTS
    }
    frames, archive = _reference_frames(follower), io.BytesIO()
    with OnnxRuntimeBackend(files[shortlist_file("fp32")], "fp32") as backend:
        np.savez_compressed(archive, frames=frames, outputs=backend.run(frames))
    return files | {SHORTLIST_REFERENCE_FILE: archive.getvalue()}


def _reference_frames(follower: Bundle) -> Images:
    """Return two mosaics that need padding, and whose votes part fill a third group."""
    side = MOSAIC_PX // follower.manifest.input.binning
    a, b, c, d = tiled(follower.reference_frames(), (4, 1, side // 2, side // 2))
    mosaics = np.block([[a, b], [c, d]]), np.block([[d, c], [b, a]])
    return np.stack(mosaics)[..., 3:, 5:].copy()


def with_shortlist(network: bytes, tile_px: int) -> bytes:
    """Return the network between normalising and the selection of votes, both in FP32."""
    model = onnx.load_from_string(network)
    graph, before, after = model.graph, Nodes("normalise"), Nodes("shortlist")
    (images,), (output,) = graph.input, graph.output
    names = {images.name: normalised(before, images.name, tile_px), output.name: "maps"}
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    selected(after, "maps")
    after.nodes[-1].output[0] = output.name
    flat = onnx.helper.make_tensor_value_info(
        output.name, onnx.TensorProto.FLOAT, ["batch", "values"]
    )
    nodes = [*before.nodes, *graph.node, *after.nodes]
    constants = [*before.constants, *graph.initializer, *after.constants]
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, [images], [flat], constants))
    return model.SerializeToString()


def selected(op: Nodes, maps: str) -> str:
    """Add the nodes that shortlist the votes, and return the output.

    Groups keep `TopK` small and fixed, whatever the size of the frame.
    """

    def flat(part: slice) -> str:
        return op("Flatten", op("Slice", maps, [part.start], [part.stop], [1]))

    pinheads, middle = flat(PINHEADS), (OFFSETS.start + OFFSETS.stop) // 2
    logits = op("Concat", flat(SCORES), pinheads, axis=1)
    slot_count = op.side(logits, 1)
    last = op("Sub", slot_count, 1)
    groups = op("Add", op("Div", last, GROUP_VOTES), 1)
    firsts = op("Unsqueeze", op("Range", 0, groups, 1), [1])

    def slots_at(ranks: str) -> str:
        """Neighbours go to different groups, so that a crowded corner fills none of them."""
        return op("Add", op("Mul", ranks, groups), firsts)

    slots = slots_at(op("Range", 0, GROUP_VOTES, 1))
    dealt = op("Gather", logits, op("Min", slots, last), axis=1)
    dealt = op("Where", op("Less", slots, slot_count), dealt, NO_VOTE)
    strongest, ranks = op.several(2, "TopK", dealt, [KEPT_VOTES], axis=2)
    kept = op("Flatten", op("Min", slots_at(ranks), last))
    zeros = op("Sub", pinheads, pinheads)  # a pinhead votes for its own place
    offsets = [
        op("GatherElements", op("Concat", flat(part), zeros, axis=1), kept, axis=1)
        for part in (slice(OFFSETS.start, middle), slice(middle, OFFSETS.stop))
    ]
    return op("Concat", flat(SIZES), op.as_float(kept), op("Flatten", strongest), *offsets, axis=1)
