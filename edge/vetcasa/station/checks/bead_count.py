"""Counting a slide of beads, a field at a time."""

import time
from typing import Any

from numpy.typing import NDArray

from vetcasa.calibration.beads import find_beads
from vetcasa.core.errors import InputError
from vetcasa.core.notices import CONCENTRATION
from vetcasa.core.records import Pixels
from vetcasa.profiles import Chamber
from vetcasa.results.fields.duplicates import same_places
from vetcasa.results.fields.estimates import MILLIONS_PER_ML_PER_UM3
from vetcasa.results.fields.sample_warnings import DISAGREEMENT_Z
from vetcasa.station.checks.references import Reading, Reference

MAX_FIELDS = 20
LIFE_S = 600
"""A field that comes later than this is of another loading."""


class BeadCount:
    def __init__(self, reference: Reference, chamber: Chamber, um_per_px: float) -> None:
        self._settings = reference, chamber, um_per_px
        self._started_s = time.monotonic()
        self._fields: list[NDArray[Any]] = []
        self._area_um2 = 0.0
        # With this many, chance alone fails a good analyzer on one day in a hundred.
        self._needed = round((100 * DISAGREEMENT_Z / reference.tolerance_pct) ** 2)

    def goes_on(self, reference: Reference, chamber: Chamber, um_per_px: float) -> bool:
        is_fresh = time.monotonic() - self._started_s < LIFE_S
        return is_fresh and not self.is_done and self._settings == (reference, chamber, um_per_px)

    def add(self, pixels: Pixels) -> None:
        reference, _, um_per_px = self._settings
        found = find_beads(pixels, um_per_px=um_per_px, diameter_um=reference.diameter_um)
        if not len(found):
            raise InputError(reference.name, "no beads are in view", "load them, and focus")
        places_um = (found @ [1, 1j]) * um_per_px
        if any(same_places(places_um, earlier) for earlier in self._fields):
            raise InputError(reference.name, "this field is counted", "move the stage")
        self._fields.append(places_um)
        self._area_um2 += pixels.shape[0] * pixels.shape[1] * um_per_px**2

    @property
    def is_done(self) -> bool:
        return self._beads >= self._needed or len(self._fields) >= MAX_FIELDS

    @property
    def note(self) -> str:
        if self.is_done:
            fields = len(self._fields)
            return f"{self._beads} beads in {fields} field{'s' * (fields != 1)}."
        return f"{self._beads} of {self._needed} beads. Move the stage, and count again."

    def readings(self) -> tuple[Reading, ...]:
        reference, chamber, _ = self._settings
        per_um3 = self._beads * chamber.correction_factor / (self._area_um2 * chamber.depth_um)
        return reference.readings({CONCENTRATION: per_um3 * MILLIONS_PER_ML_PER_UM3})

    @property
    def _beads(self) -> int:
        return sum(map(len, self._fields))
