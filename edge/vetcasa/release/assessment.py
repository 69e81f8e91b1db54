"""From what was measured and entered to what is reported: values, doses and the verdict."""

from collections.abc import Mapping

from vetcasa.core.notices import CONCENTRATION, Code, Notice
from vetcasa.core.quantities import EXTENDER_ADDED, QUANTITIES, VOLUME
from vetcasa.release.concentration import concentration_values
from vetcasa.release.doses import TOO_DILUTE, dose_inputs, make_doses, no_doses
from vetcasa.release.record import Doses, Record
from vetcasa.release.verdicts import reach_verdict, unusable
from vetcasa.results.values import Value, entered, form_values, measured_values, reported

_OWN_CODES = {
    *(Code.IMPLAUSIBLE_DILUTION, Code.COUNTS_DISAGREE, Code.NO_VOLUME),
    *(Code.TOO_DILUTE, Code.UNCONFIRMED),
}
_COUNTING_CODES = {Code.NO_CHAMBER, Code.NO_DILUTION, Code.NO_FIELD_SIZE}


def assess(record: Record) -> Record:
    """Assessing it again changes nothing. A pool's values come from its parts, so it stays."""
    if record.pooled_from:
        return record
    details, entries = record.details, record.entries
    values = measured_values(record.result) if record.result else {}
    counted, notices = concentration_values(record, values.get(CONCENTRATION))
    from_stills, on_stills = _assay_values(record)
    values |= counted | from_stills
    if tallied := form_values(entries.tally, record.protocol, "entered"):
        # The groups of one count must not stand beside the normal forms of another.
        for name in form_values({"normal": 1}, record.protocol, "entered"):
            values.pop(name, None)
        values |= tallied
    for name, typed in ((VOLUME, details.volume_ml), (EXTENDER_ADDED, details.extender_added_ml)):
        if typed:
            values[name] = entered(name, typed)

    stale = _OWN_CODES | (_COUNTING_CODES if entries.concentration_m_per_ml else set())
    kept = [
        notice for notice in record.warnings if notice.code not in stale and notice not in on_stills
    ]
    record = record.model_copy(
        update={"values": in_order(values), "warnings": (*kept, *notices, *on_stills)}
    )
    return concluded(record, _doses(record))


def concluded(record: Record, doses: Doses | None) -> Record:
    """With its doses and its verdict."""
    warnings = record.warnings
    if doses and doses.problem and doses.problem.startswith(TOO_DILUTE):
        warnings += (Notice(Code.TOO_DILUTE, doses.problem),)
    record = record.model_copy(update={"doses": doses, "warnings": warnings})
    return record.model_copy(update={"verdict": reach_verdict(record)})


def in_order(values: Mapping[str, Value]) -> dict[str, Value]:
    return {name: values[name] for name in QUANTITIES if name in values}


def known_numbers(record: Record) -> dict[str, float]:
    return {name: value.value for name, value in record.values.items() if value.value is not None}


def _assay_values(record: Record) -> tuple[dict[str, Value], list[Notice]]:
    values, notices = {}, list[Notice]()
    for assay in record.assays:
        notices += assay.warnings
        if any(value.origin == "proposed" for value in assay.values.values()):
            message = f"The {assay.name} assay is a proposal. Confirm its cells to report it."
            notices.append(Notice(Code.UNCONFIRMED, message))
        for name, value in assay.values.items():
            if value.origin == "entered":
                values[name] = value
            elif value.origin != "proposed" and name in QUANTITIES:
                values[name] = reported(
                    name, value.value, value.origin, value.interval_95, value.cells
                )
    return values, notices


def _doses(record: Record) -> Doses | None:
    rule = record.protocol.dose
    if rule is None or record.details.retest_of is not None:  # those doses are made already
        return None
    if reasons := [why for name in dose_inputs(rule) if (why := unusable(record, name))]:
        return no_doses(reasons)
    return make_doses(rule, {"Usable cells": known_numbers(record)})
