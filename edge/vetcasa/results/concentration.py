"""Which concentration a sample reports, what it is of, and whether it can be believed."""

from dataclasses import replace
from typing import TypeVar

from vetcasa.core.notices import CONCENTRATION, Code, Notice
from vetcasa.core.quantities import EXTENDED_CONCENTRATION, QUANTITIES, TOTAL_CELLS
from vetcasa.core.results import SampleResult, Values
from vetcasa.profiles.models import Range
from vetcasa.results.entered import Liquid
from vetcasa.results.sample import Sample, SampleFacts
from vetcasa.results.values import Value, entered, measured_values, reported

ANY_SPECIES_M_PER_ML = Range(minimum=0, maximum=10_000)
"""For a species that states no range. No mammal's ejaculate is denser."""
THINNEST_DOSE_M_PER_ML = 5
DISAGREEMENT = 1.5
"""The ratio past which two counts of one sample cannot both be right."""
_NEEDS_A_SETTING = {Code.NO_CHAMBER, Code.NO_DILUTION, Code.NO_FIELD_SIZE}
_RAISED_HERE = {
    *(Code.IMPLAUSIBLE_DILUTION, Code.COUNTS_DISAGREE),
    *(Code.NO_VOLUME, Code.NO_EXTENDER, Code.NO_COUNT_SOURCE),
}
_text = QUANTITIES[CONCENTRATION].text
_Counted = tuple[dict[str, Value], list[Notice]]
V = TypeVar("V", bound=Values)


def check_concentration(
    sample: Sample, result: SampleResult | None
) -> tuple[SampleResult | None, dict[str, Value], list[Notice]]:
    """Return the result, the values that follow from the count, and the warnings so far.

    An entered count wins. A count that cannot be believed is withheld everywhere, in the result
    and its fields too. The result that is returned can be checked again, with other details.
    """
    typed, slide = sample.entries.concentration_m_per_ml, sample.details.drawn_from
    values, notices = dict[str, Value](), list[Notice]()
    if typed is not None:
        values, notices = _of_the_entered(sample, entered(CONCENTRATION, typed), bool(result))
    if result is None:
        return None, values, notices
    result = _unchecked(sample, result)
    on_fields, filmed = result.warnings, measured_values(result)[CONCENTRATION]
    of_slide, on_slide = _of_the_semen(sample, filmed, slide)
    doubt = next((n for n in on_slide if n.code == Code.IMPLAUSIBLE_DILUTION), None)
    if typed is None:
        values, notices = of_slide, on_slide
    elif filmed.value and all(notice.code != Code.NO_COUNT_SOURCE for notice in notices):
        counted = filmed.value * _fold(sample, slide) / _fold(sample, _entered_from(sample))
        if max(typed, counted) > DISAGREEMENT * min(typed, counted):
            notices.insert(0, _disagreement(typed, counted))
        elif values[CONCENTRATION].value is not None:
            doubt = None  # a count that is believed agrees with it
    if doubt:
        result = replace(result, warnings=(*on_fields, *notices))
    if doubt and doubt.withheld:
        fields, count = tuple(map(_withheld, result.fields)), result.concentration_m_per_ml
        result = replace(_withheld(result), fields=fields, implausible_m_per_ml=count)
    return result, values, [*on_fields, *notices]


def _unchecked(sample: Sample, result: SampleResult) -> SampleResult:
    """Undo any earlier check of the count, and note the details that this one rests on."""
    counted, details = result.implausible_m_per_ml, sample.details
    moot = _RAISED_HERE | (_NEEDS_A_SETTING if sample.entries.concentration_m_per_ml else set())
    return replace(
        result,
        concentration_m_per_ml=result.concentration_m_per_ml if counted is None else counted,
        implausible_m_per_ml=None,
        warnings=tuple(notice for notice in result.warnings if notice.code not in moot),
        state=details.state if sample.is_state_known else None,
        dilution_confirmed=details.dilution_confirmed,
    )


def measured_concentration(sample: SampleFacts, result: SampleResult | None) -> float | None:
    """Return the analyzer's own count of the semen alone, whatever count was entered."""
    details, counted = sample.details, result.concentration_m_per_ml if result else None
    is_thinned = details.drawn_from == "extended" and details.extender_added_ml
    if counted is None or (is_thinned and not details.volume_ml):
        return None
    filmed = reported(CONCENTRATION, counted)
    return _times(CONCENTRATION, filmed, _fold(sample, details.drawn_from)).value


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
    checked = drawn if is_thinned else values[CONCENTRATION]
    if doubt := _doubt(sample, checked, is_thinned, tuple(values)):
        notices.append(doubt)
        values |= {name: reported(name, None, drawn.origin) for name in doubt.withheld}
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


def _disagreement(typed: float, counted: float) -> Notice:
    ours = _text(round(counted, 1))
    message = f"The entered concentration is {_text(typed)}, and the analyzer counted {ours}."
    return Notice(Code.COUNTS_DISAGREE, f"{message} Check both, and the dilution.")


def _withheld(values: V) -> V:
    intervals = values.intervals_95 | {CONCENTRATION: None}
    return replace(values, concentration_m_per_ml=None, intervals_95=intervals)


def _times(name: str, source: Value, factor: float | None) -> Value:
    if source.value is None or not factor:
        return reported(name, None, source.origin)
    interval = source.interval_95
    interval = interval and (interval[0] * factor, interval[1] * factor)
    return reported(name, source.value * factor, source.origin, interval, source.cells)


def _doubt(sample: Sample, count: Value, is_thinned: bool, names: tuple[str, ...]) -> Notice | None:
    details, usual, value = sample.details, _usual_range(sample, is_thinned), count.value
    if value is None or details.dilution_confirmed or usual.minimum <= value <= usual.maximum:
        return None
    if count.origin == "measured" and value == 0:  # no dilution explains an empty chamber
        message = "With no sperm to count, there is no concentration."
        return Notice(Code.IMPLAUSIBLE_DILUTION, message, names) if sample.is_state_known else None
    what = f"The dilution {details.dilution}" if count.origin == "measured" else "The entered count"
    message = (
        f"{what} gives {_text(value)}, outside the usual {usual.minimum:g} to {usual.maximum:g}. "
        "Correct it, or confirm it."
    )
    if value < usual.minimum and not sample.is_state_known:
        # Semen of unknown history may have been thinned to any degree, but never thickened.
        message, names = f"{message} If the semen is not fresh, give its state.", ()
    return Notice(Code.IMPLAUSIBLE_DILUTION, message, names)


def _usual_range(sample: Sample, is_thinned: bool) -> Range:
    details, raw = sample.details, sample.species.ejaculate_m_per_ml or ANY_SPECIES_M_PER_ML
    if sample.protocol.plausible_m_per_ml:
        return sample.protocol.plausible_m_per_ml
    is_dose = details.state != "fresh" or details.retest_of is not None
    if is_dose or is_thinned:
        return Range(minimum=min(raw.minimum, THINNEST_DOSE_M_PER_ML), maximum=raw.maximum)
    return raw
