"""A close look at each candidate that the detector doubts.

The detector's grid is coarse, and it must learn a tail afresh at every angle. The verifier is
shown one pattern of points, a head and a wedge behind it, turned every way about the candidate.
It also gets the detector's score, and what the field's plain heads look like. The geometric
mean of the two scores stands, since on real footage each errs where the other does not.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.detection.mirrors import Mirror
from vetcasa.imaging import BACKGROUND, Grey, as_places, sample_about
from vetcasa.inference import Backend
from vetcasa_native.detection.pairing import nearby_scores

Heads = NDArray[np.float32]
"""Rows of x, y and score."""
Pattern = NDArray[np.complex64]

TURNS, RINGS, RING_POINTS = 16, 24, 8
POINTS = RINGS * RING_POINTS
SIDE_PX = 56
"""A candidate's bytes are laid out as a square crop: its samples, and then its facts."""
FACTS = SIDE_PX**2 - TURNS * POINTS
DOUBTFUL = 0.05, 0.95
WARINESS = 0.15
"""Taken off its log odds. It parts touching heads more readily than people who label do."""
PLAIN_HEADS = 32
CROWDING_PX = 5, 8, 14
PER_CALL = 256


def _pattern() -> Pattern:
    across, along = 1.3 * np.mgrid[-3.5:4, -5.5:6].reshape(2, -1)
    head = (along + 1j * across)[np.argsort(np.hypot(along / 1.5, across), kind="stable")[:80]]
    radii = np.geomspace(8.3, 31, 14)[:, None]
    step_rad = np.maximum(1.15 / radii, 2 * np.pi / TURNS / RING_POINTS)
    wedge = radii * np.exp(1j * (np.arange(RING_POINTS) - 3.5) * step_rad)
    points = np.append(head[np.argsort(np.abs(head).round(3), kind="stable")], wedge)
    return np.outer(np.exp(2j * np.pi * np.arange(TURNS) / TURNS), points).astype(np.complex64)


PATTERN = _pattern().ravel()
"""As x + iy from the candidate, in the detector's pixels, from the centre out for each turn."""


def doubtful(heads: Heads) -> NDArray[np.intp]:
    return np.flatnonzero((heads[:, 2] > DOUBTFUL[0]) & (heads[:, 2] < DOUBTFUL[1]))


def sample(image: Grey, heads: Heads, pattern: Pattern = PATTERN) -> Grey:
    """Return the grey at each of the pattern's points about each of one or more candidates."""
    framed = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(BACKGROUND,))
    return sample_about(framed, as_places(heads + 1), pattern)


def describe(image: Grey, heads: Heads) -> Grey:
    """Return each candidate's facts.

    They are its score, its place among the others, and how dark and how bright the field's plain
    heads are at each distance from their centres.
    """
    facts = np.full((len(heads), FACTS), BACKGROUND, np.float32)
    plain, scores = heads[heads[:, 2] >= DOUBTFUL[1]], heads[:, 2].clip(0.01, 0.99)
    if len(plain):
        rings = sample(image, plain[:: -(-len(plain) // PLAIN_HEADS)])
        rings = rings.reshape(-1, TURNS, RINGS, RING_POINTS)
        extremes = rings.min(axis=1).min(axis=2), rings.max(axis=1).max(axis=2)
        facts[:, -2 * RINGS :] = np.hstack(extremes).mean(axis=0)
    facts[:, 0] += 32 * np.log(scores / (1 - scores))
    facts[:, 1] += 80 * len(plain) / (len(plain) + 3) - 40
    facts[:, 2] += 4 * np.minimum(heads[:, :2], image.shape[::-1] - heads[:, :2]).min(1).clip(0, 16)
    for column, reach_px in enumerate(CROWDING_PX, 3):
        facts[:, column] += 100 * (nearby_scores(heads, heads, reach_px) - heads[:, 2])
    return facts.round().clip(0, 255).astype(np.uint8)


def as_crops(samples: Grey, facts: Grey) -> Grey:
    return np.hstack([samples, facts]).reshape(-1, 1, SIDE_PX, SIDE_PX)


def verify(backend: Backend, image: Grey, heads: Heads, mirror: Mirror = ()) -> Heads:
    """Return the candidates' scores, each doubtful one averaged with the verifier's."""
    scores, rows = heads[:, 2].copy(), doubtful(heads)
    # Half a turn would change nothing, so half a step between turns stands in for it.
    turn = np.complex64(np.exp(1j * np.pi / TURNS * (-2 in mirror)))
    facts, pattern = describe(image, heads), turn * (PATTERN.conj() if len(mirror) % 2 else PATTERN)
    for start in range(0, len(rows), PER_CALL):
        part = rows[start : start + PER_CALL]
        logits = backend.run(as_crops(sample(image, heads[part], pattern), facts[part]))
        scores[part] = np.sqrt(scores[part] / (1 + np.exp(WARINESS - logits[:, 0].clip(-15, 15))))
    return scores
