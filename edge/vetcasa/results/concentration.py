"""Which concentration a sample reports, what it is of, and whether it can be believed."""

from dataclasses import replace
from typing import TypeVar

from vetcasa.core.notices import CONCENTRATION, Code, Notice
from vetcasa.core.quantities import EXTENDED_CONCENTRATION, QUANTITIES, TOTAL_CELLS
from vetcasa.core.results import SampleResult, Values
from vetcasa.profiles import Species
from vetcasa.profiles.models import Range
from vetcasa.results.entered import Liquid
from vetcasa.results.sample import Sample, SampleFacts
from vetcasa.results.values import Value, entered, measured_values, reported

ANY_SPECIES_M_PER_ML = Range(minimum=0, maximum=10_000)
"""For a species that states no range. No mammal's ejaculate is denser."""
THINNEST_DOSE_M_PER_ML = 5
DISAGREEMENT = 1.5
"""The ratio past which two counts of one sample cannot both be right."""
_OF_THE_FILMED_COUNT = {
    *(Code.NO_CHAMBER, Code.NO_DILUTION, Code.NO_FIELD_SIZE, Code.IMPLAUSIBLE_DILUTION),
}
_text = QUANTITIES[CONCENTRATION].text
_Counted = tuple[dict[str, Value], list[Notice]]
V = TypeVar("V", bound=Values)


def check_concentration(
    sample: Sample, result: SampleResult | None
) -> tuple[SampleResult | None, dict[str, Value], list[Notice]]:
    """Return the result, the values that follow from the count, and the warnings so far.

    An entered count wins. A count that cannot be believed is withheld everywhere, in the result
    and its fields too.
    """
    typed, slide = sample.entries.concentration_m_per_ml, sample.details.drawn_from
    filmed = measured_values(result)[CONCENTRATION] if result else None
    of_slide, on_slide = _of_the_semen(sample, filmed, slide) if filmed else ({}, [])
    values, notices = of_slide, on_slide
    if typed is not None:
        values, notices = _of_the_entered(sample, entered(CONCENTRATION, typed), bool(result))
    if result is None or filmed is None:
        return result, values, notices
    warnings = [w for w in result.warnings if not (typed and w.code in _OF_THE_FILMED_COUNT)]
    is_borne_out = False
    is_comparable = all(notice.code != Code.NO_COUNT_SOURCE for notice in notices)
    if typed and filmed.value and is_comparable:
        counted = filmed.value * _fold(sample, slide) / _fold(sample, _entered_from(sample))
        is_borne_out = _agree(typed, counted) and values[CONCENTRATION].value is not None
        if not _agree(typed, counted):
            warnings.append(_disagreement(typed, f"counted {_text(round(counted, 1))}"))
    elif typed and any(w.code == Code.IMPLAUSIBLE_DILUTION for w in result.warnings):
        warnings.append(_disagreement(typed, "counted an implausible one"))  # a stored result
    for notice in on_slide:
        if notice.code == Code.IMPLAUSIBLE_DILUTION and not is_borne_out:
            result = replace(
                _withheld(result),
                fields=tuple(map(_withheld, result.fields)),
                warnings=(*result.warnings, replace(notice, withheld=(CONCENTRATION,))),
            )
    return result, values, warnings + notices


def measured_concentration(sample: SampleFacts, result: SampleResult | None) -> float | None:
    """Return the analyzer's own count of the semen alone, whatever count was entered."""
    details, counted = sample.details, result.concentration_m_per_ml if result else None
    is_thinned = details.drawn_from == "extended" and details.extender_added_ml
    if counted is None or (is_thinned and not details.volume_ml):
        return None
    filmed = reported(CONCENTRATION, counted)
    return _times(CONCENTRATION, filmed, _fold(sample, details.drawn_from)).value


def ejaculate_range(species: Species) -> Range:
    """Return the concentrations that are believed of a raw ejaculate, in million/mL."""
    return species.ejaculate_m_per_ml or ANY_SPECIES_M_PER_ML


def _entered_from(sample: Sample) -> Liquid | None:
    return sample.entries.concentration_drawn_from or sample.details.drawn_from


def _of_the_entered(sample: Sample, typed: Value, has_slide: bool) -> _Counted:
    is_unsaid = has_slide and sample.entries.concentration_drawn_from is None
    if is_unsaid and sample.details.extender_added_ml:
        message = "Say whether the entered count is of the raw or the extended semen."
        return _unknown(sample, typed, Code.NO_COUNT_SOURCE, message)
    return _of_the_semen(sample, typed, _entered_from(sample))


def _of_the_semen(sample: Sample, drawn: Value, liquid: Liquid | None) -> _Counted:
    """Work a count of the liquid that was drawn back to the semen alone, and its total cells."""
    details, values, notices = sample.details, {CONCENTRATION: drawn}, []
    added_ml = details.extender_added_ml * (liquid == "extended")
    if liquid == "extended" and not added_ml and sample.is_ejaculate and sample.protocol.dose:
        message = "The count is of extended semen. Enter how much extender was added."
        return _unknown(sample, drawn, Code.NO_EXTENDER, message)
    if added_ml:
        fold = details.volume_ml and _fold(sample, liquid)
        values = {CONCENTRATION: _times(CONCENTRATION, drawn, fold), EXTENDED_CONCENTRATION: drawn}
        if not fold:
            message = "The concentration before extending needs the semen's volume. Enter it."
            notices.append(Notice(Code.NO_VOLUME, message, (CONCENTRATION,)))
    if details.volume_ml:
        values[TOTAL_CELLS] = _times(TOTAL_CELLS, drawn, details.volume_ml + added_ml)
    # Extending only thins, so a count that cannot be worked back may still be too high.
    is_thinned = liquid == "extended" and not (added_ml and details.volume_ml)
    if doubt := _doubt(sample, drawn if is_thinned else values[CONCENTRATION], is_thinned):
        notices.append(Notice(Code.IMPLAUSIBLE_DILUTION, doubt, tuple(values)))
        values = {name: reported(name, None, drawn.origin) for name in values}
    return values, notices


def _fold(sample: SampleFacts, liquid: Liquid | None) -> float:
    """Return how many times thinner than the semen that liquid is, as far as is known."""
    details = sample.details
    is_known = liquid == "extended" and details.volume_ml
    return 1 + details.extender_added_ml / (details.volume_ml or 1) if is_known else 1


def _unknown(sample: Sample, drawn: Value, code: Code, message: str) -> _Counted:
    names = (CONCENTRATION, TOTAL_CELLS) if sample.details.volume_ml else (CONCENTRATION,)
    values = {name: reported(name, None, drawn.origin) for name in names}
    return values, [Notice(code, message, names)]


def _disagreement(typed: float, counted: str) -> Notice:
    message = f"The entered concentration is {_text(typed)}, and the analyzer {counted}."
    return Notice(Code.COUNTS_DISAGREE, f"{message} Check both, and the dilution.")


def _withheld(values: V) -> V:
    intervals = values.intervals_95 | {CONCENTRATION: None}
    return replace(values, concentration_m_per_ml=None, intervals_95=intervals)


def _agree(one: float, other: float) -> bool:
    return max(one, other) <= DISAGREEMENT * min(one, other)


def _times(name: str, source: Value, factor: float | None) -> Value:
    if source.value is None or not factor:
        return reported(name, None, source.origin)
    interval = source.interval_95
    interval = interval and (interval[0] * factor, interval[1] * factor)
    return reported(name, source.value * factor, source.origin, interval, source.cells)


def _doubt(sample: Sample, concentration: Value, is_thinned: bool) -> str | None:
    details, usual, value = sample.details, _usual_range(sample, is_thinned), concentration.value
    if value is None or details.dilution_confirmed or usual.minimum <= value <= usual.maximum:
        return None
    is_filmed = concentration.origin == "measured"
    what = f"The dilution {details.dilution}" if is_filmed else "The entered count"
    return (
        f"{what} gives {_text(value)}, outside the usual {usual.minimum:g} to {usual.maximum:g}. "
        "Correct it, or confirm it."
    )


def _usual_range(sample: Sample, is_thinned: bool) -> Range:
    details, raw = sample.details, ejaculate_range(sample.species)
    if sample.protocol.plausible_m_per_ml:
        return sample.protocol.plausible_m_per_ml
    is_dose = details.state != "fresh" or details.retest_of is not None
    if is_dose or is_thinned:
        return Range(minimum=min(raw.minimum, THINNEST_DOSE_M_PER_ML), maximum=raw.maximum)
    return raw
