"""Ejaculates as tracks with known truth, written as a batch writes its samples."""

import numpy as np

from tests.motility.scenes import anywhere, dead, noise, observe, times
from vetcasa.api.batch_result import finish_batch
from vetcasa.api.sample import finish_sample, new_sample
from vetcasa.core.results import Method
from vetcasa.pipeline.measuring import measure_field
from vetcasa.reporting.batch_table import BatchRow

FPS = 50


def swimmers(rng, count, speed, turn_rad_s, amplitude=2.0):
    """Each of the last three is one number, or a column with one for each cell."""
    t = times(0.8, FPS)
    heading = np.exp(1j * (rng.uniform(0, 7, (count, 1)) + turn_rad_s * t))
    beat = np.sin(2 * np.pi * rng.uniform(8, 14, (count, 1)) * t + rng.uniform(0, 7, (count, 1)))
    along = (speed * heading / FPS).cumsum(axis=1)
    return anywhere(rng, count) + along + 1j * heading * amplitude * beat


def ejaculate(rng):
    """Its count, motility, vigour and straightness are all its own."""
    cells = int(rng.uniform(120, 260))
    count = int(cells * rng.uniform(0.3, 0.9))
    speed = rng.lognormal(np.log(rng.uniform(40, 100)), 0.55, (count, 1)).clip(6, 220)
    turn = rng.normal(0, rng.uniform(1, 5), (count, 1))
    return with_dead(rng, swimmers(rng, count, speed, turn, speed.clip(max=90) / 50), cells - count)


def with_dead(rng, paths, count):
    paths = np.vstack([paths, dead(rng, times(0.8, FPS), count)])
    return paths + noise(rng, paths.shape, 0.1)


def analysed(paths, species, chamber="plain-20", out=None):
    sample = new_sample(species, chamber, "1+29", None, False)
    field = measure_field(observe(paths, FPS, size_px=(1200, 900)), sample.species)
    return finish_sample(sample, [field], Method(), out)


def write_batch(out, samples, species="bull", factors=None):
    """`samples` has each one's paths by its name, and `factors` its factors."""
    rows = [
        BatchRow(
            name,
            analysed(paths, species, out=out / name).to_dict(),
            factors=(factors or {}).get(name, {}),
        )
        for name, paths in samples.items()
    ]
    return finish_batch(out, rows, None, None, False)
