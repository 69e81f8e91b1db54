"""What every measurement of a sample begins and ends with."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vetcasa.api.paths import AnyPath
from vetcasa.core.limits import check_scale
from vetcasa.core.records import Frame, Observation
from vetcasa.core.results import Method, SampleResult
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_chamber, load_species, parse_dilution
from vetcasa.reporting import begin_results, write_results
from vetcasa.results import combine_fields


class Sample:
    """Making one withdraws any earlier result from `out`, and then checks the settings."""

    def __init__(
        self,
        species: AnyPath,
        um_per_px: float,
        chamber: AnyPath | None,
        dilution: str | None,
        out: AnyPath | None,
    ) -> None:
        self._out = None if out is None else Path(out)
        if self._out:
            begin_results(self._out)
        check_scale(um_per_px)
        self.species = load_species(species)
        self._chamber = None if chamber is None else load_chamber(chamber)
        self._dilution = None if dilution is None else parse_dilution(dilution)

    def finish(
        self,
        observations: Iterable[Observation],
        method: Method,
        overlay_frames: Sequence[Iterable[Frame]] | None = None,
    ) -> SampleResult:
        """Measure the fields, pool them, and write the result."""
        fields = [measure_field(observation, self.species) for observation in observations]
        result = combine_fields(
            fields, self.species, chamber=self._chamber, dilution=self._dilution, method=method
        )
        if self._out:
            write_results(self._out, result, fields, overlay_frames=overlay_frames)
        return result
