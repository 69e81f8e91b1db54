"""How each cell looks, as a vector from the built-in OSNet-IBN, for the `trackevd` tracker."""

import weakref

import numpy as np

from vetcasa.core.records import Pixels
from vetcasa.imaging import Grey, crops, normalise, rescale
from vetcasa.tracking.tracker import Floats
from vetcasa_native.tracking.published.trackevd import TrackEvd

CROP_PX = 32
CROP_UM_PER_PX = 0.5


def cut_crops(pixels: Pixels, centres_xy: Floats, um_per_px: float) -> Grey:
    """Return the network's input, in training as in use: a 16 µm square about each centre."""
    image = normalise(pixels)
    factor = um_per_px / CROP_UM_PER_PX
    if factor <= 1:
        small = rescale(image, factor)
        factors = np.divide(small.shape, image.shape)[::-1]
        return crops(small, (centres_xy * factors).astype(np.float32), CROP_PX)
    # Enlarging the crops costs less than enlarging the frame.
    side_px = max(round(CROP_PX / factor), 1)
    squares = [
        rescale(square[0], CROP_PX / side_px) for square in crops(image, centres_xy, side_px)
    ]
    return np.array(squares, np.uint8).reshape(-1, 1, CROP_PX, CROP_PX)


class Appearance:
    """Holds the model, and the engine that it feeds."""

    def __init__(self, fps: float, um_per_px: float) -> None:
        from vetcasa.inference import load_bundle, open_backend
        from vetcasa.inference.bundle import DEFAULT_BUNDLE

        # The CPU leaves any GPU to the detector, and needs no engine built for this model.
        self._backend = open_backend(load_bundle(DEFAULT_BUNDLE.with_name("appearance")), "cpu")
        weakref.finalize(self, self._backend.close)
        self._um_per_px = um_per_px
        self._width = self._backend.run(np.zeros((1, 1, CROP_PX, CROP_PX), np.uint8)).shape[1]
        self.engine = TrackEvd(fps, self._width)

    def __call__(self, pixels: Pixels, xyxy: Floats, scores: Floats) -> None:
        vectors = np.zeros((len(scores), self._width), np.float32)
        used = scores >= self.engine.min_score
        if used.any():
            centres = (xyxy[used, :2] + xyxy[used, 2:]) / 2
            vectors[used] = self._backend.run(cut_crops(pixels, centres, self._um_per_px))
        self.engine.describe(vectors)
