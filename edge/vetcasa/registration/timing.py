"""When each frame was really taken, from how far the swimmers moved.

Where frames repeat, either the camera's own were lost and the time did pass, or the recorder
stalled or padded a slower camera and it did not. Nothing else overrules a file's times.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places
from vetcasa_native.registration.points import steps_to_nearest

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_COMPARED = 128
MAX_STEP_UM = 15
"""A head with no other this near in the next frame has come or gone."""
MIN_GROWTH = 1.15
"""Of the step over two frames against one. Under it, too little swims to tell the time by."""
LONG_INTERVAL = 1.25
STRAY_HEADS = 2
MIN_PADDED = 3
MAX_PADDING = 3
"""Of the usual hole. A longer one is a freeze."""
MAX_PADDING_JITTER = 2.3
"""In frames, from earliest to latest, about an even pace."""


class Heads(NamedTuple):
    """One frame's heads, in µm. One whose score only dips must not seem to have gone."""

    sure: Places
    likely: Places
    """The sure ones among them."""


def mean_step_um(before: Heads, after: Heads) -> float:
    """Return how far the heads moved between two frames; NaN if either has none."""
    (fewer, _), (_, more) = sorted([before, after], key=lambda heads: len(heads.sure))
    if not len(fewer):
        return np.nan
    steps_um = np.abs(steps_to_nearest(fewer[:: -(-len(fewer) // MAX_COMPARED)], more))
    return float(np.minimum(steps_um, MAX_STEP_UM).sum()) / len(steps_um)


def usual_interval_s(intervals_s: Floats) -> float:
    """Return the mean of the intervals that skip no frame."""
    shortest_s = np.sort(intervals_s)[len(intervals_s) // 4]
    return float(intervals_s[intervals_s <= 1.5 * shortest_s].mean())


class Pace:
    """Times one field's frames by their heads, a block at a time.

    A block that is shorter than `span_frames` is timed together with the frames before it.
    """

    def __init__(self, span_frames: int) -> None:
        self._recent = deque[tuple[float, bool, float, Heads]](maxlen=span_frames + 1)
        self._stalled_s = 0.0

    def add(
        self,
        stated_s: Sequence[float],
        after_repeats: Sequence[bool],
        heads_um: Sequence[Heads],
        new_shares: Floats | float = 0,
    ) -> tuple[Floats, Floats]:
        """Return each frame's time, and its heads' step over the most that their usual pace
        explains.

        That is NaN where there is nothing to go by. `new_shares` is how much of each picture a
        movement of the stage has brought into view.
        """
        for time_s, repeated, heads in zip(stated_s, after_repeats, heads_um, strict=True):
            step_um = mean_step_um(self._recent[-1][3], heads) if self._recent else np.nan
            self._recent.append((time_s, repeated, step_um, heads))
        times, flags, steps, all_heads = zip(*self._recent, strict=True)
        intervals_s, steps_um = np.diff(times), np.array(steps[1:])
        true_s = _without_stalls(intervals_s, np.array(flags[1:], bool), steps_um, all_heads)
        stalls_s = np.cumsum(np.append(0, intervals_s - true_s)[-len(stated_s) :])
        times_s = np.array(stated_s) - (self._stalled_s + stalls_s)
        self._stalled_s += stalls_s[-1]
        usual_um = _usual_steps_um(true_s, steps_um)
        # A head that is missed, or that enters, counts as a long step.
        counts = np.array([len(heads.sure) for heads in all_heads]).clip(1, MAX_COMPARED)
        strays = np.append(1, STRAY_HEADS / np.minimum(counts[1:], counts[:-1]))[-len(stated_s) :]
        most_um = (
            np.append(np.nan, usual_um)[-len(stated_s) :] + (strays + new_shares) * MAX_STEP_UM / 2
        )
        return times_s, np.array(steps[-len(stated_s) :]) / most_um


def _usual_steps_um(intervals_s: Floats, steps_um: Floats) -> Floats:
    known = np.sort(steps_um[np.isfinite(steps_um)])
    if len(known) < MIN_PADDED:
        return np.full(len(steps_um), np.nan)
    frames = np.maximum(intervals_s / np.sort(intervals_s)[len(intervals_s) // 2], 1)
    return known[len(known) // 2] * frames


def _without_stalls(
    intervals_s: Floats, repeated: Mask, steps_um: Floats, heads_um: Sequence[Heads]
) -> Floats:
    """The intervals between these frames' heads, less the time that did not pass.

    `repeated` marks the intervals that held repeats, and `steps_um` has each one's mean step.
    """
    base_s = np.sort(intervals_s)[len(intervals_s) // 4] if len(intervals_s) else 0
    is_long = intervals_s > LONG_INTERVAL * base_s
    known = steps_um > 0
    holes, plain = is_long & repeated, ~is_long & known
    if not (holes & known).any() or not plain.any():
        return intervals_s
    # A beat makes a step over two frames less than twice as long, so the clip is its own ruler.
    pairs = np.flatnonzero(plain[1:] & plain[:-1])
    pairs = pairs if len(pairs) else np.flatnonzero(known[1:] & known[:-1])
    doubles_um = [mean_step_um(heads_um[at], heads_um[at + 2]) for at in pairs[:MAX_COMPARED]]
    single_um = np.median(steps_um[plain])
    growth = min(np.median(doubles_um) / single_um, 2) if doubles_um else 0
    if not growth >= MIN_GROWTH:
        return intervals_s
    expected = np.log(growth) * np.log2(np.minimum(intervals_s[holes] / base_s, 2))
    passed = np.log(np.where(known, steps_um, np.nan)[holes] / single_um) / expected
    # A recorder seldom changes its ways, so each hole leans towards the others.
    usual = np.nanmedian(passed).clip(0, 1)
    stalled = np.flatnonzero(holes)[np.nan_to_num(passed, nan=usual) + usual < 1]
    true_s = intervals_s.copy()
    true_s[stalled] = intervals_s[~is_long].mean()
    return true_s


def with_padding_spread(stated_s: Floats, true_s: Floats, repeated: Mask) -> Floats:
    """Return the intervals of a whole clip.

    Stalls at an even pace are a slower camera, padded to the file's rate, and then the clip lasted
    as long as the file says.
    """
    stalls = np.flatnonzero(LONG_INTERVAL * true_s < stated_s)
    if len(stalls) < MIN_PADDED:
        return true_s
    base_s = true_s[stalls].min()
    regular = repeated | (stated_s <= LONG_INTERVAL * base_s)
    holes = np.flatnonzero(regular & (stated_s > LONG_INTERVAL * base_s))
    if len(holes) < MIN_PADDED or 2 * len(stalls) < len(holes):
        return true_s
    regular &= stated_s < MAX_PADDING * np.median(stated_s[holes])
    runs = np.diff(holes, prepend=-1, append=len(stated_s))
    usual_run = np.median(runs[1:-1])
    if runs.max() > 2 * usual_run + 1:
        return true_s
    elapsed_s = np.append(0, np.cumsum(stated_s[regular]))
    even_s = np.polyfit(np.arange(len(elapsed_s)), elapsed_s, 1)[0]
    ahead = elapsed_s / even_s - np.arange(len(elapsed_s))
    spans = np.array_split(ahead, -(-len(ahead) // 100))  # a camera's crystal wanders
    if max(map(np.ptp, spans)) > MAX_PADDING_JITTER:
        # Padding with a few stalls or missed repeats besides, or else stalls at random.
        if len(holes) < 2 * MIN_PADDED or np.mean(np.abs(runs[1:-1] - usual_run) <= 1) < 0.6:
            return true_s
        ends_s = np.cumsum(stated_s)[holes]
        even_s = np.median((ends_s[2:] - ends_s[:-2]) / (holes[2:] - holes[:-2]))
    return np.where(regular, even_s, true_s)
