"""Live or dead, by the colour that a head glows: green, or red once the membrane leaks."""

from collections.abc import Sequence

from vetcasa.morphology.cells import DEAD, LIVE, UNCLEAR

MIN_GLOW_LEVELS = 6
MAX_BLUE_SHARE = 0.8
"""Of the stronger of green and red. A white, grey or blue head shows neither dye."""


def live_or_dead(colour: Sequence[float]) -> tuple[str, float]:
    """Return the label and its doubt, from the BGR that a head adds to the background."""
    blue, green, red = colour
    glow = max(green, red)
    if glow < MIN_GLOW_LEVELS or min(colour) < -glow / 2 or blue > MAX_BLUE_SHARE * glow:
        return UNCLEAR, 1
    return DEAD if red >= green else LIVE, max(min(green, red), 0) / glow / 2
