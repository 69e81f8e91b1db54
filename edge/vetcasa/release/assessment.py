"""The one way from a sample to its record, for files, the inbox and the bench alike."""

from collections.abc import Mapping, Sequence

from vetcasa.core.notices import Code, Notice
from vetcasa.core.results import SampleResult
from vetcasa.release.dose_content import per_dose_values
from vetcasa.release.doses import Numbers, dose_inputs, make_doses, no_doses
from vetcasa.release.record import Doses, Record
from vetcasa.release.verdicts import reach_verdict, unusable
from vetcasa.results.findings import combine_sample, find_values
from vetcasa.results.sample import Sample
from vetcasa.results.values import in_order


def assess(sample: Sample) -> Record:
    """Work out a sample's result, values, warnings, doses and verdict."""
    result, histograms = combine_sample(sample)
    return assess_result(sample, result).model_copy(update={"histograms": histograms})


def assess_result(
    sample: Sample, result: SampleResult | None, typed_shares: Mapping[str, float] | None = None
) -> Record:
    """Assess a sample whose fields are combined already, as in a result.json.

    `typed_shares` are percentages, by name, that take the place of the sample's own.
    """
    result, values, warnings = find_values(sample, result, typed_shares or {})
    record = Record(
        **sample.facts(), species=sample.species, result=result, values=values, warnings=warnings
    )
    return conclude(record, _doses(record), [known_numbers(record)])


def conclude(record: Record, doses: Doses | None, ejaculates: Sequence[Numbers]) -> Record:
    """Add the doses that these ejaculates make, what each holds, and the verdict to a record."""
    warnings = record.warnings
    if doses and doses.status == "too_dilute":
        warnings += (Notice(Code.TOO_DILUTE, doses.problem or ""),)
    record = record.model_copy(update={"doses": doses, "warnings": warnings})
    values = in_order(record.values | per_dose_values(record, ejaculates))
    record = record.model_copy(update={"values": values})
    return record.model_copy(update={"verdict": reach_verdict(record)})


def known_numbers(record: Record) -> dict[str, float]:
    """Return the values that are not withheld, by name."""
    return {name: value.value for name, value in record.values.items() if value.value is not None}


def _doses(record: Record) -> Doses | None:
    rule = record.protocol.dose
    if rule is None or record.details.retest_of is not None:  # those doses are made already
        return None
    if missing := [why for name in dose_inputs(rule) if (why := unusable(record, name))]:
        return no_doses("incomplete", "; ".join(missing) + ".", missing=missing)
    return make_doses(rule, {"Usable cells": known_numbers(record)})
