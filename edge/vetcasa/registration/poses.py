"""How the picture moved in a block of frames, from the steps of its landmarks.

A landmark's step is its own mean step, plus the picture's, plus noise. What they all share from
frame to frame is shake. Swimmers show it as dead cells do, only more noisily, so each landmark
is weighted by its own noise. A mean step is another matter: a crowd may swim one way, so only
passive landmarks can show that the picture drifts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places, Poses
from vetcasa.registration.shake import shared_jerk
from vetcasa.registration.steps import MIN_LANDMARKS, Steps, median_step

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_PATHS = 300
MIN_STEPS = 4
ENOUGH_STEPS = 12
MIN_SEEN_SHARE = 0.6
"""Of the block. Over less of it, a swimmer's path is as straight as a passive object's."""
RIPPLES = np.arange(0.75, 16.01, 0.125)
"""The waves from the top row to the bottom that are tried."""
ROWS_PER_WAVE = 10
MAX_TERMS = 4
TAILS = 3
"""Student's degrees of freedom: a swimmer that crosses a landmark gives it a wild step."""
MIN_GAIN = 1.5
"""In log-likelihood for each frame, for a term to be taken."""

# In pixels of the halved picture, where a head is 7 to 14 long.
APART_PX = 18
LEAST_NOISE_PX = 0.06
MOTIONLESS_PX = 0.2
MIN_SHAKE_PX = 0.15
CALM_PX = 0.6
AGREEMENT_PX = 1.0
LARGEST_TERM_PX = 5


@dataclass(frozen=True, slots=True)
class BlockMovement:
    steps: Poses
    """From the frame before, for each frame of the block."""
    fixed: NDArray[np.intp]
    """The ids of the passive landmarks that moved with the picture, best first."""
    floating: NDArray[np.intp]
    """Those of the other passive landmarks."""
    swimming: NDArray[np.intp]


def fit_movement(block: Sequence[Steps], size_px: tuple[int, int], scale: int) -> BlockMovement:
    """Fit the picture's step in each frame. `scale` is frame pixels to one of the landmarks'."""
    ids, places, steps, seen = _paths(block, size_px, scale)
    design = _Design(places * scale, size_px)
    shake = _fit_shake(design, places, steps, seen)
    left = (steps - shake @ design.columns.T) * seen
    mean_steps = left.sum(axis=0) / seen.sum(axis=0)
    sway = np.cumsum(left - mean_steps * seen, axis=0)
    passive = np.abs(sway - sway.mean(axis=0)).mean(axis=0) < CALM_PX
    passive &= seen.sum(axis=0) >= min(MIN_SEEN_SHARE * len(block), ENOUGH_STEPS)
    drift, fixed = _fit_drift(design, len(block) * mean_steps, passive, is_shaken=bool(shake.any()))
    terms = np.pad(shake, ((0, 0), (0, design.columns.shape[1] - shake.shape[1])))
    if drift is not None:
        terms += drift / len(block)
    elif shake.any():
        terms[:, 0] -= _rest_step(terms[:, 0], -median_step(mean_steps))
    moved = design.poses(terms * scale)
    return BlockMovement(moved, ids[fixed], ids[passive & ~fixed], ids[~passive])


def _rest_step(steps: Places, by_crowd: complex) -> complex:
    """The step at which a shaking picture is at rest, where nothing passive shows it.

    After a knock that is the median step, and in a vibration the trend. The crowd's own heading
    only chooses between the two, so it can never pass for a drift.
    """
    trend = np.polyfit(np.arange(len(steps) + 1), np.append(0, np.cumsum(steps)), 1)[0]
    ends = np.array([median_step(steps), trend])
    x = np.clip(by_crowd.real, ends.real.min(), ends.real.max())
    return complex(x, np.clip(by_crowd.imag, ends.imag.min(), ends.imag.max()))


def _paths(
    block: Sequence[Steps], size_px: tuple[int, int], scale: int
) -> tuple[NDArray[np.intp], Places, Places, Mask]:
    """The best landmarks' ids and mean places, and their steps as frames by landmarks.

    Only one is taken from each neighbourhood, or the patches of one swimmer would pass for a crowd.
    """
    ids, column = np.unique(np.concatenate([each.ids for each in block]), return_inverse=True)
    row = np.repeat(np.arange(len(block)), [len(each.ids) for each in block])
    ends, steps, correlations = (
        np.concatenate([getattr(each, name) for each in block])
        for name in ("places", "steps", "correlations")
    )
    counts = np.bincount(column)
    totals = np.bincount(column, ends.real) + 1j * np.bincount(column, ends.imag)
    places = np.asarray(totals / counts / scale, np.complex128)
    order = np.argsort(-np.bincount(column, correlations**8), kind="stable")
    order = order[counts[order] >= min(MIN_STEPS, len(block))]
    side = max(APART_PX, np.sqrt(size_px[0] * size_px[1] / MAX_PATHS) / scale)
    squares = (places.real // side + 4096 * (places.imag // side))[order]
    order = order[np.sort(np.unique(squares, return_index=True)[1])]
    x, y = places.real[order].astype(np.float32), places.imag[order].astype(np.float32)
    close = (np.abs(x - x[:, None]) < APART_PX) & (np.abs(y - y[:, None]) < APART_PX)
    order = order[close.argmax(axis=1) == np.arange(len(order))] if len(order) else order

    table = np.zeros((len(block), len(ids)), np.complex128)
    seen = np.zeros(table.shape, bool)
    table[row, column], seen[row, column] = steps / scale, True
    return ids[order], places[order], table[:, order], seen[:, order]


class _Design:
    """The terms of a movement, as columns over the landmarks: a shift, then any that are added."""

    def __init__(self, places_px: Places, size_px: tuple[int, int]) -> None:
        self._size_px = size_px
        self._across, self._down = places_px.real / size_px[0], places_px.imag / size_px[1]
        self.waves: list[float] = []
        """For each pair of columns after the first. 0 stands for the slopes across and down."""
        self.columns = np.ones((len(places_px), 1))

    def pairs(self, waves: Floats) -> Floats:
        """Return these columns as an array of landmarks by waves by 2."""
        return _pairs(waves, self._across, self._down)

    def add(self, wave: float) -> None:
        self.waves.append(wave)
        self.columns = np.hstack([self.columns, self.pairs(np.array([wave]))[:, 0]])

    def poses(self, terms: Places) -> Poses:
        across = np.zeros(len(terms), np.complex128)
        if not terms[:, 1:].any():
            return Poses(terms[:, :1], across, self._size_px)
        down = np.linspace(0, 1, 2 + int(ROWS_PER_WAVE * max(self.waves)))
        pairs = _pairs(np.array(self.waves), np.full(len(down), 0.5), down)
        if 0 in self.waves:
            across = 2 * terms[:, 1 + 2 * self.waves.index(0)]
        rows = terms[:, :1] + terms[:, 1:] @ pairs.reshape(len(down), -1).T
        return Poses(rows, across, self._size_px)


def _pairs(waves: Floats, across: Floats, down: Floats) -> Floats:
    angles = 2 * np.pi * waves * (down[:, None] - 0.5)
    pairs = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    pairs[:, waves == 0] = 2 * np.column_stack([across, down])[:, None] - 1
    return pairs


def _fit_shake(design: _Design, places: Places, steps: Places, seen: Mask) -> Places:
    """Each frame's terms. One is taken only if it predicts landmarks that it was not fitted to."""
    at_rest = np.zeros((len(steps), 1), np.complex128)
    jerks = (steps - steps.sum(axis=0) / seen.sum(axis=0)) * seen
    # If anything shakes, what does not is on the camera: dust or a caption.
    moves = (np.abs(jerks) > MOTIONLESS_PX).sum(axis=0) > 0.2 * seen.sum(axis=0)
    moves |= np.abs(jerks).max(axis=0, initial=0) > CALM_PX
    seen = seen & moves
    if moves.sum() < MIN_LANDMARKS:
        return at_rest
    frames, paths = np.nonzero(seen)
    is_shared = shared_jerk(frames, places[paths], jerks[seen], 0) >= MIN_SHAKE_PX
    if not is_shared and ((~moves).sum() >= 2 * MIN_LANDMARKS or moves.sum() >= MAX_PATHS / 3):
        return at_rest

    steps, seen = steps[:, moves], seen[:, moves]
    rest = _Fit.of(np.zeros((moves.sum(), 0)), steps, seen, np.zeros_like(steps))
    start = np.array([median_step(row[known]) for row, known in zip(steps, seen, strict=True)])
    best = _Fit.of(design.columns[moves], steps, seen, start[:, None] + 0 * steps)
    waves = np.append(0, RIPPLES[: 2 * moves.sum()])  # a wave takes several landmarks to show
    pairs = design.pairs(waves)[moves]
    for _ in range(MAX_TERMS):
        columns = design.columns[moves]
        wave = best.gains(columns, pairs).argmax()
        fit = _Fit.of(np.hstack([columns, pairs[:, wave]]), steps, seen, best.terms @ columns.T)
        if fit.likelihood < best.likelihood + MIN_GAIN * len(steps):
            break
        best = fit
        design.add(waves[wave])
    # A few swimmers may happen to beat in time, but taking that out does not bring them to rest.
    calmed = (best.variances < MOTIONLESS_PX**2) & (4 * best.variances < rest.variances)
    is_shown = is_shared or calmed.sum() >= MIN_LANDMARKS + len(design.waves)
    if not is_shown or best.likelihood < rest.likelihood + MIN_GAIN * len(steps):
        return np.zeros_like(best.terms)
    return best.terms


@dataclass(frozen=True, slots=True)
class _Fit:
    terms: Places
    weights: Floats
    errors: Places
    variances: Floats
    likelihood: float
    """Of each step as the other landmarks predict it."""

    @classmethod
    def of(cls, columns: Floats, steps: Places, seen: Mask, shared: Places) -> "_Fit":
        """Fit these columns to every frame, starting from the guess `shared`."""
        weights, leverage, counts = seen.astype(float), np.zeros(seen.shape), seen.sum(axis=0)
        for attempt in range(6):
            own = (weights * (steps - shared)).sum(axis=0) / weights.sum(axis=0)
            squares = np.abs((steps - own - shared) / (1 - leverage)) ** 2 * seen
            if not attempt:
                variances = squares.sum(axis=0) / counts / 4 + LEAST_NOISE_PX**2
            for _ in range(2):
                weights = seen * (TAILS + 2) / (TAILS * variances + squares)
                scatter = variances * (weights * squares).sum(axis=0) / (2 * (counts - 1 + 1e-3))
                variances = np.maximum(scatter, LEAST_NOISE_PX**2)
            inverse = _inverse_gram(columns, weights)
            terms = (inverse @ ((weights * (steps - own)) @ columns)[..., None])[..., 0]
            shared = terms @ columns.T
            leverage = np.minimum(weights * ((columns @ inverse) * columns).sum(axis=2), 0.99)
        losses = np.log(variances) + (TAILS + 2) / 2 * np.log1p(squares / (TAILS * variances))
        return cls(terms, weights, steps - own - shared, variances, -float(losses[seen].sum()))

    def gains(self, columns: Floats, pairs: Floats) -> Floats:
        """Return how much of the weighted error each pair of further columns would explain."""
        flat = pairs.reshape(len(pairs), -1)
        overlap = (self.weights[:, None] * columns.T) @ flat
        known = (overlap * (_inverse_gram(columns, self.weights) @ overlap)).sum(axis=1)
        lengths = self.weights @ flat**2 - known + LARGEST_TERM_PX**-2
        explained = np.abs((self.weights * self.errors) @ flat) ** 2 / lengths
        return explained.sum(axis=0).reshape(-1, 2).sum(axis=1)


def _inverse_gram(columns: Floats, weights: Floats) -> Floats:
    """For each row of weights. A term that no landmark shows stays at 0."""
    prior = np.full(columns.shape[1], LARGEST_TERM_PX**-2.0)
    prior[:1] = 1e-4
    gram = (weights[..., None, :] * columns.T) @ columns + np.diag(prior)
    return np.asarray(np.linalg.inv(gram))


def _fit_drift(
    design: _Design, travel: Places, passive: Mask, *, is_shaken: bool
) -> tuple[Places | None, Mask]:
    """The terms of the travel that passive landmarks share, if they do, and which share it."""
    enough = max(MIN_LANDMARKS, passive.sum() / 4)
    fixed = passive & (np.abs(travel) < AGREEMENT_PX)
    at_rest = fixed.sum() >= enough and abs(median_step(travel[fixed])) < AGREEMENT_PX / 2
    if passive.sum() < MIN_LANDMARKS or (at_rest and not is_shaken and fixed.sum() > 2 * enough):
        return np.zeros(1, np.complex128) if at_rest else None, fixed

    near = np.abs(travel[passive] - travel[passive, None]) < AGREEMENT_PX
    shift = 0j if at_rest and not is_shaken else travel[passive][near[near.sum(1).argmax()]].mean()
    fixed = passive & (np.abs(travel - shift) < AGREEMENT_PX)
    if 0 not in design.waves:
        design.add(0)
    columns = design.columns
    plain, terms = (np.pad([shift], (0, columns.shape[1] - 1)) for _ in range(2))
    for reach in AGREEMENT_PX * np.array([4, 2, 1, 0.5, 0.5]):
        weights = passive / (1 + np.abs(travel - columns @ terms) ** 2 / reach**2) ** 2 / reach**2
        terms = _inverse_gram(columns, weights) @ ((weights * travel) @ columns)
    fitted = passive & (np.abs(travel - columns @ terms) < AGREEMENT_PX)
    # More terms fit more of any landmarks, so they must earn their place.
    least = fixed.sum() * (0.9 if is_shaken else 1.25)
    if fitted.sum() >= max(least, enough, 2 * columns.shape[1]):
        return terms, fitted
    return (plain, fixed) if fixed.sum() >= enough else (None, fixed & False)
