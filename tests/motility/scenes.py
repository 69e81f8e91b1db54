"""Tracks with known truth, made without the simulator. Positions are x + iy in µm."""

import numpy as np

from vetcasa.core.records import Frame, Observation
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_species
from vetcasa.results import combine_fields

VIEW_UM = 600 + 450j


def times(duration_s, fps):
    return np.arange(round(duration_s * fps) + 1) / fps


def line(t, speed=100, heading=0.4):
    return speed * t * np.exp(1j * heading)


def sine(t, speed=80, amplitude=3, beat_hz=10, phase=0.3, heading=0.4):
    sway = amplitude * np.sin(2 * np.pi * beat_hz * t + phase)
    return (speed * t + 1j * sway) * np.exp(1j * heading)


def circle(t, speed=100, radius=30, amplitude=0, beat_hz=10, phase=0):
    sway = amplitude * np.sin(2 * np.pi * beat_hz * t + phase)
    return (radius + sway) * np.exp(1j * (speed * t / radius + phase))


def anywhere(rng, count):
    return (rng.uniform(0, VIEW_UM.real, count) + 1j * rng.uniform(0, VIEW_UM.imag, count))[:, None]


def noise(rng, shape, sd):
    return rng.normal(0, sd, shape) + 1j * rng.normal(0, sd, shape)


def dead(rng, t, count, diffusion=0.1):
    steps = noise(rng, (count, len(t)), np.sqrt(2 * diffusion * (t[1] - t[0])))
    return anywhere(rng, count) + steps.cumsum(axis=1)


def swimmers(rng, t, count, speed=(60, 140), amplitude=2.5, heading=(0, 2 * np.pi)):
    speed, beat_hz, phase, heading = (
        rng.uniform(*limits, (count, 1)) for limits in (speed, (7, 20), (0, 2 * np.pi), heading)
    )
    return anywhere(rng, count) + sine(t, speed, amplitude, beat_hz, phase, heading)


def wrapped(paths):
    """The paths on a torus the size of the view, and track ids that change at each edge."""
    x_laps, x = np.divmod(paths.real, VIEW_UM.real)
    y_laps, y = np.divmod(paths.imag, VIEW_UM.imag)
    return x + 1j * y, split(np.diff(x_laps + 1j * y_laps, prepend=0) != 0)


def split(breaks):
    """Track ids that change wherever `breaks` is set."""
    breaks = breaks.copy()
    breaks[:, 0] = True
    return breaks.cumsum().reshape(breaks.shape)


def observe(paths, fps, *, ids=None, keep=True, measured=True, um_per_px=0.5, **fields):
    """One row of `paths` per cell and one column per frame."""
    paths = np.atleast_2d(paths)
    rows, frames = np.indices(paths.shape)
    points = np.zeros(paths.shape, POINT)
    points["frame"], points["time_s"], points["measured"] = frames, frames / fps, measured
    points["track"] = rows + 1 if ids is None else ids
    points["x"], points["y"] = paths.real / um_per_px, paths.imag / um_per_px
    points["w"], points["h"], points["score"] = 8 / um_per_px, 7 / um_per_px, 1
    indices = np.arange(paths.shape[1], dtype=np.int32)
    tracks = Tracks(points[np.broadcast_to(keep, paths.shape)])
    return Observation(
        "scene", tracks, indices, indices / fps, len(indices), fps, um_per_px, **fields
    )


def field_of(paths, fps, species="bull", **options):
    return measure_field(observe(paths, fps, **options), load_species(species))


def result_of(paths, fps, species="bull", **options):
    return combine_fields([field_of(paths, fps, species, **options)], load_species(species))


def codes(result):
    return {notice.code.value for notice in result.warnings}


def filmed(simulated, um_per_px=1, pixels=None, **fields):
    """A simulated field as a faultless detector and tracker would hand it on."""
    first = next(simulated.frames())
    first = first if pixels is None else Frame(0, 0, pixels(first.pixels))
    indices = np.arange(len(simulated.times_s), dtype=np.int32)
    known = {
        "source": "scene",
        "tracks": simulated.tracks(),
        "frame_indices": indices,
        "times_s": simulated.times_s,
        "frames_read": len(indices),
        "fps": simulated.fps,
        "um_per_px": um_per_px,
        "size_px": first.pixels.shape[::-1],
        "first_frame": first,
    }
    return Observation(**known | fields)
