"""Frames in, candidates out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.records import CellClass, Detections, Pixels
from vetcasa.detection.boxes import find_boxes
from vetcasa.detection.cover import find_covered
from vetcasa.detection.letterbox import Letterbox
from vetcasa.detection.mirrors import MIRRORS, Mirror, merge_mirrored, mirrored
from vetcasa.detection.points import STRIDE_PX, Maps, Mask, decode_points, find_clusters
from vetcasa.detection.shortlists import decode_shortlist
from vetcasa.detection.tiles import in_tiles, is_tiled
from vetcasa.detection.verifier import verify
from vetcasa.imaging import (
    TILE_PX,
    Grey,
    normalise,
    normalise_locally,
    pad,
    rescale,
    rescale_quickly,
)
from vetcasa.inference import Backend, Bundle
from vetcasa.inference.shortlist import read_shortlist

MIN_HEAD_PX = 2.5
SURE_SCORE = 0.8
FAINTEST_SCORE = 0.03


@dataclass(frozen=True, slots=True)
class Look:
    """All that the detector makes of one frame."""

    found: Detections
    image: Grey
    """The frame at the network's scale and contrast."""
    factors: NDArray[np.float32]
    """The image's pixels, before any binning, for each of the frame's, in x and y."""
    closed: Mask | None = None
    """The image's places that hold no free cell: they are covered, or in a cluster."""
    covered_share: float = 0
    expected_errors: float = 0
    """The heads that it is likely to have missed or made up, by its own scores."""

    def outside_closed(self, found: Detections) -> Detections:
        """Return the objects, of this frame or a later one, that lie in no closed place."""
        if self.closed is None:
            return found
        last = np.array(self.closed.shape[::-1]) - 1
        x, y = np.minimum((found.xywh[:, :2] * self.factors / STRIDE_PX).astype(np.intp), last).T
        return found[~self.closed[y, x] | (found.classes == CellClass.CLUSTER.value)]


class Detector:
    """Runs one network on frames. It keeps no state, so threads can share it."""

    def __init__(
        self,
        bundle: Bundle,
        backend: Backend,
        *,
        head_length_px: float,
        verifier: Backend | None = None,
    ) -> None:
        self.manifest, self._backend, self._verifier = bundle.manifest, backend, verifier
        if self.manifest.task != "detect" or self.manifest.decoder not in ("points", "boxes"):
            raise InputError(bundle.path, "is not a detector", "give a detector's bundle")
        if head_length_px < MIN_HEAD_PX:
            raise InputError(
                "--um-per-px",
                f"heads would be {head_length_px:.1f} px long, too small to find",
                "check the scale and the species, or use a stronger objective",
            )
        known = self.manifest.head_length_px
        self.factor = known.factor(head_length_px) if known else 1.0
        self.head_length_px, self.batch = head_length_px, backend.batch

    def prepare(self, pixels: Pixels) -> tuple[Grey, NDArray[np.float32]]:
        """Return the picture as the network takes it, and its maps' pixels per input pixel.

        Those are for x and y.
        """
        image, factors = self._resized(pixels)
        return self._levelled(image), factors

    def find(self, frames: Sequence[Pixels]) -> list[Detections]:
        """Return all that may be a head in each of some frames of one size, in their pixels."""
        if size_px := self.manifest.input.letterbox_px:
            box = Letterbox(frames[0].shape, size_px, self.manifest.input.multiple_px)
            shown = np.stack([box.show(frame) for frame in frames])
            return [box.restore(found) for found in self._run(shown, box.factor)]
        images, factors = zip(*map(self._resized, frames), strict=True)
        step, found = self.manifest.input.multiple_px, self._from_shortlists(images)
        if rest := [index for index in range(len(images)) if index not in found]:
            batch = _stacked([pad(self._levelled(images[index]), step) for index in rest])
            found.update(zip(rest, self._run(batch, self.factor), strict=True))
        ordered = [found[index] for index in range(len(images))]
        as_given = self.factor == 1 and not any(side % step for side in images[0].shape)
        if as_given and self.manifest.decoder == "points":  # its centres all lie in the picture
            return ordered
        return [_restored(each, factors[0], frames[0].shape) for each in ordered]

    def look(self, pixels: Pixels, mirrors: Sequence[Mirror] = MIRRORS) -> Look:
        """Find the candidates in one frame, and what hides the chamber there.

        A point detector's maps are the mean of what it sees in `mirrors`. The verifier sees the
        first of them.
        """
        image, factors = self.prepare(pixels)
        if self.manifest.decoder != "points":
            return Look(self.find([pixels])[0], image, factors)
        spec = self.manifest.input

        def run(tile: Grey) -> Maps:
            outputs = [self._backend.run(view[None, None])[0] for view in mirrored(tile, mirrors)]
            return merge_mirrored(outputs, mirrors)

        padded = pad(image, spec.multiple_px)
        maps = in_tiles(run, padded) if is_tiled(self.manifest) else run(padded)
        thresholds = self.manifest.thresholds
        found = decode_points(maps, thresholds | {"candidate": FAINTEST_SCORE})
        if self._verifier:
            rows = np.flatnonzero(found.classes == CellClass.SPERM.value)
            heads = np.c_[found.xywh[rows, :2], found.scores[rows]]
            found.scores[rows] = verify(self._verifier, image, heads, mirrors[0])
        sure = found.sperm[found.sperm.scores > SURE_SCORE]
        shape = tuple(side * spec.binning for side in image.shape)
        covered = find_covered(maps, shape, sure.xywh[:, :2])
        clumped = find_clusters(maps, thresholds.get("cluster_cells", np.inf))[1]
        closed = covered | clumped[: len(covered), : covered.shape[1]]
        look = Look(found, image, factors, closed if closed.any() else None, float(covered.mean()))
        found = look.outside_closed(_restored(found, factors, pixels.shape))
        errors = float(np.minimum(found.sperm.scores, 1 - found.sperm.scores).sum())
        found = found[found.scores >= thresholds["candidate"]]
        return replace(look, found=found, expected_errors=errors)

    def classify(self, pixels: Pixels, mirrors: Sequence[Mirror] = MIRRORS) -> Detections:
        """Return the objects in a still. The candidates that miss the threshold are debris."""
        found = self.look(pixels, mirrors).found
        fails = (found.classes == CellClass.SPERM) & (found.scores < self.threshold)
        return replace(found, classes=np.where(fails, np.uint8(CellClass.DEBRIS), found.classes))

    @property
    def threshold(self) -> float:
        """The least score of a sperm, alive or dead."""
        return self.manifest.thresholds["sperm"]

    def _resized(self, pixels: Pixels) -> tuple[Pixels, NDArray[np.float32]]:
        """Do all of `prepare` but the local normalising."""
        binning = self.manifest.input.binning
        image = pixels if self.manifest.input.contrast == "local" else normalise(pixels)
        if binning > 1:
            image, factors = rescale_quickly(image, self.factor / binning)
        else:
            image = rescale(image, self.factor)
            factors = np.divide(image.shape[::-1], pixels.shape[::-1]).astype(np.float32)
        return image, factors * binning

    def _levelled(self, image: Pixels) -> Grey:
        spec = self.manifest.input
        if spec.contrast == "local":
            return normalise_locally(image, TILE_PX // spec.binning)
        return np.asarray(image, np.uint8)

    def _from_shortlists(self, images: Sequence[Pixels]) -> dict[int, Detections]:
        """Return, by index, the candidates of those images that a shortlist holds in full.

        TensorRT takes no 16-bit input, and a shortlist has no map of clusters.
        """
        spec, thresholds = self.manifest.input, self.manifest.thresholds
        fits = self._backend.has_shortlist and all(image.dtype == np.uint8 for image in images)
        if not fits or "cluster_cells" in thresholds:
            return {}
        if (outputs := self._backend.run_shortlist(_stacked(images)[:, None])) is None:
            return {}
        lists = (read_shortlist(output, images[0].shape, spec) for output in outputs)
        decoded = enumerate(decode_shortlist(each, thresholds) for each in lists)
        return {index: found for index, found in decoded if found is not None}

    def _run(self, images: Grey, factor: float) -> list[Detections]:
        outputs = self._backend.run(images[:, None])
        if self.manifest.decoder == "points":
            return [decode_points(maps, self.manifest.thresholds) for maps in outputs]
        size_px, head_px = (images.shape[1], images.shape[2]), self.head_length_px * factor
        return [find_boxes(output, size_px, self.manifest, head_px) for output in outputs]


def _stacked(images: Sequence[Pixels]) -> Grey:
    return np.asarray(np.stack(images) if len(images) > 1 else images[0][None], np.uint8)


def _restored(
    found: Detections, factors: NDArray[np.float32], shape: tuple[int, ...]
) -> Detections:
    """Counting by centre, with none in the padding, keeps the counted area exact."""
    found = replace(found, xywh=np.divide(found.xywh, np.tile(factors, 2)))
    inside = (found.xywh[:, :2] >= 0) & (found.xywh[:, :2] < shape[::-1])
    return found[inside[:, 0] & inside[:, 1]]
