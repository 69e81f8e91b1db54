"""Fields combined into one result: its values, their own, and how it was made."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from vetcasa.core.measures import MeasuredField
from vetcasa.core.notices import Code, Notice
from vetcasa.core.results import FieldResult, Method, SampleResult, Values
from vetcasa.core.version import VERSION
from vetcasa.profiles import Chamber, Dilution, Species
from vetcasa.results.fields.estimates import estimate_values, rounded
from vetcasa.results.fields.head_proposal import propose_heads
from vetcasa.results.fields.sample_warnings import check_settings, check_values

SAME_SETTING = 0.05
"""Frame rates or scales that differ by less than this share are recorded as one."""


def combine_fields(
    fields: Sequence[MeasuredField],
    species: Species,
    *,
    chamber: Chamber | None = None,
    dilution: Dilution | None = None,
    method: Method = Method(),  # noqa: B008
    numbers: Sequence[int] = (),
) -> SampleResult:
    """Combine fields that were measured with `species`. By default they are numbered from 1."""
    numbered = list(zip(numbers or range(1, len(fields) + 1), fields, strict=True))
    values = estimate_values(fields, species, chamber, dilution)
    results = tuple(
        _field_result(number, field, estimate_values([field], species, chamber, dilution))
        for number, field in numbered
    )
    warnings = [
        replace(notice, field=number) for number, field in numbered for notice in field.notices
    ]
    warnings += [*check_values(fields, values), *check_settings(fields, chamber, dilution)]
    settings = {
        name: _shared([getattr(result, name) for result in results])
        for name in ("fps", "um_per_px")
    }
    if mixed := tuple(name for name, value in settings.items() if value is None):
        message = (
            f"The fields differ in {' and '.join(mixed)}, so their speeds do not compare. "
            "Record a sample with one setting."
        )
        warnings.append(Notice(Code.FIELDS_DISAGREE, message, mixed))
    lengths_um = [um for result in results if (um := result.measured_head_length_um)]
    return SampleResult(
        **vars(values),
        warnings=tuple(warnings),
        um_per_px=settings["um_per_px"],
        fps=settings["fps"],
        species=species.model_dump(exclude_defaults=True),
        chamber=chamber.model_dump() if chamber else None,
        dilution=str(dilution) if dilution else None,
        model=method.model,
        backend=method.backend,
        tracker=method.tracker,
        vetcasa_version=VERSION,
        fields=results,
        proposed_morphology=propose_heads(fields),
        measured_head_length_um=round(median(lengths_um), 2) if lengths_um else None,
    )


def _shared(values: list[float]) -> float | None:
    return values[0] if math.isclose(min(values), max(values), rel_tol=SAME_SETTING) else None


def _field_result(number: int, field: MeasuredField, values: Values) -> FieldResult:
    seen, motility = field.observation, field.motility
    left_out = {why: seen.in_input_frames(count) for why, count in seen.left_out.items()}
    used = seen.in_input_frames(motility.frames)
    distinct = min(used + sum(left_out.values()), values.frames)
    return FieldResult(
        **vars(values),
        field=number,
        source=seen.source,
        distinct_frames=distinct,
        duration_s=rounded(motility.duration_s),
        fps=rounded(seen.fps / seen.moments_per_frame),
        measured_fps=rounded(motility.frame_rate_hz),
        um_per_px=float(seen.um_per_px),
        size_px=seen.size_px,
        drift_um_s=rounded(motility.drift_um_s),
        position_noise_um=rounded(motility.noise_um) if len(motility.windows) else None,
        frames_used=used,
        frames_repeated=values.frames - distinct,
        frames_left_out=left_out,
        measured_head_length_um=seen.head_length_um and round(seen.head_length_um, 2),
    )
