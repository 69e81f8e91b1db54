"""What a sample comes to: its fields' result, the values that are reported, and the warnings."""

from collections.abc import Mapping
from dataclasses import replace

from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, Code, Notice, withheld_by
from vetcasa.core.quantities import (
    DROPLETS,
    MOTILE_SOUND,
    NORMAL_FORMS,
    PROGRESSIVE_SOUND,
    SOUND_SWIMMERS,
    VIABLE,
)
from vetcasa.core.results import SampleResult
from vetcasa.profiles import parse_dilution
from vetcasa.results.capture_warnings import check_clock, check_fields
from vetcasa.results.concentration import check_concentration
from vetcasa.results.fields.combining import combine_fields
from vetcasa.results.fields.histograms import Histograms, speed_histograms
from vetcasa.results.fields.marks import with_marks
from vetcasa.results.forms.finding import check_forms, find_forms
from vetcasa.results.sample import FieldEntry, Sample
from vetcasa.results.values import (
    Value,
    entered,
    field_form_values,
    form_values,
    in_order,
    measured_values,
    reported,
)
from vetcasa.results.volume import check_amounts


def combine_sample(sample: Sample) -> tuple[SampleResult | None, Histograms]:
    """Combine the fields that count, as the operator corrected them."""
    entries, on_duplicates = _counted_fields(sample)
    if not entries:
        return None, {}
    fields = [with_marks(sample.measured[entry.number], entry.marks) for entry in entries]
    result = combine_fields(
        fields,
        sample.species,
        chamber=sample.chamber,
        dilution=parse_dilution(written) if (written := sample.details.dilution) else None,
        method=entries[-1].method,
        numbers=[entry.number for entry in entries],
    )
    forms = find_forms(sample, [entry.number for entry in entries], result)
    warnings = (
        *result.warnings,
        *on_duplicates,
        *check_fields(entries, fields),
        *check_forms(forms),
    )
    return replace(result, warnings=warnings, forms=forms), speed_histograms(fields)


def find_values(
    sample: Sample, result: SampleResult | None, typed_shares: Mapping[str, float]
) -> tuple[SampleResult | None, dict[str, Value], tuple[Notice, ...]]:
    """Return the checked result, the reported values, and all warnings so far.

    What was measured, confirmed and entered each takes the place of the one before.
    """
    result, counted, warnings = check_concentration(sample, result)
    values = (measured_values(result) if result else {}) | counted
    warnings += check_clock(sample.clock)
    from_fields = {n: v for n, v in field_form_values(result).items() if v.origin != "proposed"}
    for assay in sample.assays:
        values |= {name: v for name, v in assay.values.items() if v.origin != "proposed"}
        warnings += assay.warnings
        if any(value.origin == "proposed" for value in assay.values.values()):
            message = f"The {assay.name} assay is a proposal. Confirm its cells to report it."
            warnings.append(Notice(Code.UNCONFIRMED, message))
    tallied = form_values(sample.entries.tally, sample.protocol, "entered")
    if notice := _short_tally(sample, values.get(NORMAL_FORMS)):
        tallied = {}
        warnings.append(notice)
    if tallied or NORMAL_FORMS in typed_shares:
        # The groups of one count must not stand beside the normal forms of another.
        for name in form_values({"normal": 1}, sample.protocol, "entered"):
            values.pop(name, None)
    values |= {} if NORMAL_FORMS in typed_shares else tallied
    if (viable_pct := sample.entries.viable_pct) is not None:
        values[VIABLE] = entered(VIABLE, viable_pct)
    if DROPLETS in values:  # from whole cells that were counted by eye
        from_fields = {name: value for name, value in from_fields.items() if name in SOUND_SWIMMERS}
    values |= from_fields
    for moving, sound in (
        (TOTAL_MOTILITY, MOTILE_SOUND),
        (PROGRESSIVE_MOTILITY, PROGRESSIVE_SOUND),
    ):
        # Sound swimmers are a part of the motility, so they follow one that is typed.
        if moving in typed_shares and sound in values:
            part, whole = values[sound].value, values[moving].value
            scaled = part * typed_shares[moving] / whole if part and whole else part
            values[sound] = reported(sound, scaled, "entered", cells=values[sound].cells)
    values |= {name: entered(name, share) for name, share in typed_shares.items()}
    values, on_amounts = check_amounts(sample, values)
    return result, in_order(values), (*warnings, *on_amounts)


def _short_tally(sample: Sample, confirmed: Value | None) -> Notice | None:
    """A tally replaces confirmed forms only once it is long enough, or the longer of the two."""
    cells, needed = sum(sample.entries.tally.values()), sample.protocol.min_tally_cells
    if not (confirmed and confirmed.cells and 0 < cells < min(needed, confirmed.cells)):
        return None
    message = (
        f"The tally has {cells} of {needed} cells, so the {confirmed.cells:.0f} that were "
        "confirmed in stills are reported. Complete the tally, or clear it."
    )
    return Notice(Code.SHORT_TALLY, message)


def _counted_fields(sample: Sample) -> tuple[list[FieldEntry], list[Notice]]:
    """Choose the fields that count. Of those that show the same cells, the soundest does."""
    entries = [entry for entry in sample.fields if entry.left_out is None]
    entries.sort(key=lambda entry: len(withheld_by(sample.measured[entry.number].notices)))
    counted, notices = list[FieldEntry](), []
    for entry in entries:
        twins = [
            e.number for e in counted if e.number in entry.same_as or entry.number in e.same_as
        ]
        if not twins:
            counted.append(entry)
            continue
        message = f"shows the same cells as field {twins[0]}, and is left out."
        if entry.camera:
            message = f"It {message} Drop it, and move the stage."
        else:
            message = f"{entry.source} {message} Give each field once."
        notices.append(Notice(Code.SAME_FIELD, message, field=entry.number))
    return sorted(counted, key=lambda entry: entry.number), notices
