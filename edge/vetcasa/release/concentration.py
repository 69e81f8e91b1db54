"""Which concentration a sample reports, what it is of, and whether it can be believed."""

from vetcasa.core.notices import CONCENTRATION, Code, Notice
from vetcasa.core.quantities import EXTENDED_CONCENTRATION, QUANTITIES, TOTAL_CELLS
from vetcasa.profiles import load_species, species_names
from vetcasa.profiles.models import Range
from vetcasa.release.record import Record
from vetcasa.results.values import Value, entered, reported

THINNEST_DOSE_M_PER_ML = 5
DISAGREEMENT = 1.5
"""The ratio past which two counts of one sample cannot both be right."""
_text = QUANTITIES[CONCENTRATION].text


def concentration_values(
    record: Record, measured: Value | None
) -> tuple[dict[str, Value], list[Notice]]:
    """The semen's own concentration and its total cells. An entered count wins."""
    details, typed = record.details, record.entries.concentration_m_per_ml
    drawn = measured if typed is None else entered(CONCENTRATION, typed)
    if drawn is None:
        return {}, []
    notices = []
    if typed and measured and measured.value and not _agree(typed, measured.value):
        message = (
            f"The entered concentration is {_text(typed)}, and the analyzer counted "
            f"{_text(measured.value)}. Check both, and the dilution."
        )
        notices.append(Notice(Code.COUNTS_DISAGREE, message))

    values = {CONCENTRATION: drawn}
    if details.drawn_from == "extended" and details.extender_added_ml:
        fold = details.volume_ml and 1 + details.extender_added_ml / details.volume_ml
        values = {CONCENTRATION: _times(CONCENTRATION, drawn, fold), EXTENDED_CONCENTRATION: drawn}
        if not fold:
            message = "The concentration before extending needs the semen's volume. Enter it."
            notices.append(Notice(Code.NO_VOLUME, message, (CONCENTRATION,)))
    if details.volume_ml:
        added_ml = details.extender_added_ml * (EXTENDED_CONCENTRATION in values)
        values[TOTAL_CELLS] = _times(TOTAL_CELLS, drawn, details.volume_ml + added_ml)

    if doubt := _doubt(record, values[CONCENTRATION]):
        notices.append(Notice(Code.IMPLAUSIBLE_DILUTION, doubt, tuple(values)))
        values = {name: reported(name, None, drawn.origin) for name in values}
    return values, notices


def _agree(one: float, other: float) -> bool:
    return max(one, other) <= DISAGREEMENT * min(one, other)


def _times(name: str, source: Value, factor: float | None) -> Value:
    if source.value is None or not factor:
        return reported(name, None, source.origin)
    interval = source.interval_95
    interval = interval and (interval[0] * factor, interval[1] * factor)
    return reported(name, source.value * factor, source.origin, interval, source.cells)


def _doubt(record: Record, concentration: Value) -> str | None:
    usual, value = _usual_range(record), concentration.value
    if value is None or usual is None or record.details.dilution_confirmed:
        return None
    if usual.minimum <= value <= usual.maximum:
        return None
    what = "The entered count"
    if concentration.origin == "measured" and record.result:
        what = f"The dilution {record.result.dilution}"
    return (
        f"{what} gives {_text(value)}, outside the usual {usual.minimum:g} to {usual.maximum:g}. "
        "Correct it, or confirm it."
    )


def _usual_range(record: Record) -> Range | None:
    details, protocol = record.details, record.protocol
    if protocol.plausible_m_per_ml:
        return protocol.plausible_m_per_ml
    if record.result:
        stated = record.result.species.get("ejaculate_m_per_ml")
        raw = Range.model_validate(stated) if stated else None
    else:
        name = details.species or protocol.species
        raw = load_species(name).ejaculate_m_per_ml if name in species_names() else None
    is_dose = details.state != "fresh" or details.retest_of is not None
    if raw and (is_dose or (details.drawn_from == "extended" and not details.extender_added_ml)):
        return Range(minimum=min(raw.minimum, THINNEST_DOSE_M_PER_ML), maximum=raw.maximum)
    return raw
