"""One simulated field, filmed again as a bench might film it, and registered with true boxes."""

from functools import cache

import cv2
import numpy as np

from vetcasa.core.records import Detections, Frame
from vetcasa.registration.frames import Registrar
from vetcasa.registration.repeats import drop_repeats
from vetcasa.simulation import simulate_field

FPS = 30
SIZE_PX = (320, 256)


@cache
def field(seed=0, cells=40, motile_fraction=0.6, duration_s=1, **options):
    """Each frame's picture, and its heads as x + iy."""
    simulated = simulate_field(
        cells=cells,
        motile_fraction=motile_fraction,
        duration_s=duration_s,
        seed=seed,
        **{"fps": FPS, "size_px": SIZE_PX} | options,
    )
    points = simulated.tracks().points
    heads = points["x"] + 1j * points["y"].astype(float)
    return [(f.pixels, heads[points["frame"] == f.index]) for f in simulated.frames()]


def moved(moments, offset):
    """`offset(frame, places)` says how far the picture has moved, with places from its centre."""
    rows, columns = moments[0][0].shape
    centre = (columns + 1j * rows) / 2
    grid = np.arange(columns) + 1j * np.arange(rows)[:, None]
    result = []
    for index, (pixels, heads) in enumerate(moments):
        source = (grid - offset(index, grid - centre)).astype(np.complex64)
        picture = cv2.remap(
            pixels,
            source.real.copy(),
            source.imag.copy(),
            cv2.INTER_CUBIC,
            None,
            cv2.BORDER_REFLECT,
        )
        result.append((picture, heads + offset(index, heads - centre)))
    return result


def changed(moments, change, frames):
    return [(change(p) if i in frames else p, heads) for i, (p, heads) in enumerate(moments)]


def blurred(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 4)


def frames_of(moments, fps=FPS):
    return [Frame(index, index / fps, pixels) for index, (pixels, _) in enumerate(moments)]


def register(moments, fps=FPS):
    """The registration, and how many frames were left out for each reason."""

    def found(frame):
        heads = moments[frame.index][1]
        ones = np.ones(len(heads), np.float32)
        xywh = np.column_stack([heads.real, heads.imag, 9 * ones, 9 * ones]).astype(np.float32)
        return frame, Detections(xywh, ones, np.zeros(len(heads), np.uint8), ones)

    registrar = Registrar(fps=fps, um_per_px=1, head_px=9.5)
    passed = []
    for each in registrar.register(map(found, drop_repeats(frames_of(moments, fps)))):
        passed = [*passed * (not each.starts_over), each.frame.index]
    registration = registrar.finish()
    assert registration.frame_indices.tolist() == passed
    return registration, {why.value: count for why, count in registrar.left_out.items() if count}


SHAKES = {
    "vibration": lambda i, z: 1.5 * np.sin(2.6 * i) + 1j * np.sin(1.7 * i) + 0 * z,
    "rolling shutter": lambda i, z: 1.5 * np.sin(z.imag / 40 + 2.5 * i),
    "ripple both ways": lambda i, z: (1 + 0.7j) * np.sin(z.imag / 17 + 2.1 * i),
    "fine ripple": lambda i, z: 1.5 * np.sin(z.imag / 5 + 2.5 * i),
    "hand-held": lambda i, z: (4 + 0.006j * z) * np.sin(i / 3) + (3j + 0.005 * z) * np.cos(i / 4),
    "bump": lambda i, z: 4 * np.clip(i - 14, 0, 4) + 0 * z,
    "knock": lambda i, z: (21 - 13j) * (i > 17) + 0 * z,
}
