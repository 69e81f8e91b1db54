"""Doses away from the bench, by the bench's own rules."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from vetcasa import profiles
from vetcasa.core.errors import InputError
from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, Code, Notice
from vetcasa.core.quantities import NORMAL_FORMS, VIABLE
from vetcasa.core.results import SampleResult
from vetcasa.core.settings import describe_fault
from vetcasa.core.text import read_text
from vetcasa.profiles import GENERIC, DoseRule, Protocol, Species, load_protocol
from vetcasa.release.assessment import assess_result
from vetcasa.release.record import Record
from vetcasa.release.verdicts import holding_warnings
from vetcasa.reporting import wording
from vetcasa.results.entered import UNNAMED, Details, Entries, Liquid, SemenState
from vetcasa.results.sample import Sample

MAX_BYTES = 20_000_000
Percentage = Annotated[float, Field(ge=0, le=100)] | None


class DoseRequest(BaseModel):
    """The command's options. A number given here wins over the result's and the protocol's."""

    model_config = ConfigDict(allow_inf_nan=False)

    result: Path | None
    protocol: str | None
    species: str | None
    state: SemenState | None
    volume_ml: float | None
    concentration: float | None = Field(gt=0, le=20_000)
    motility: Percentage
    progressive: Percentage
    normal: Percentage
    viability: Percentage
    extender_added_ml: float | None
    drawn_from: Liquid | None
    dose_millions: float | None = Field(ge=0.1, le=100_000)
    dose_ml: float | None = Field(ge=0.01, le=1000)
    counts: Literal["all", "motile", "progressive"] | None
    freeze_survival: float | None = Field(gt=1, le=100)
    min_extender_ratio: float | None = Field(ge=0, le=100)
    confirm_dilution: bool
    confirm_volume: bool

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "DoseRequest":
        try:
            request = cls.model_validate(options)
        except ValidationError as error:
            raise _refusal(error) from error
        for name in ("motility", "progressive", "normal", "viability"):
            if 0 < (options[name] or 0) < 1:
                raise InputError(f"--{name}", "is in percent", "write 80 for 0.8")
        if request.motility is not None and (request.progressive or 0) > request.motility:
            raise InputError("--progressive", "is above --motility", "give both as shares of all")
        return request


def dose_sheet(request: DoseRequest) -> tuple[list[str], bool]:
    """Return the lines to print, and whether doses can be made."""
    changed = assess_request(request)
    doses, verdict = changed.doses, changed.verdict
    assert doses is not None
    checks = verdict.checks if verdict else holding_warnings(changed)
    missed = [check for check in checks if check.outcome != "pass"]
    is_held = bool(missed) or wording.overruled(changed)
    lines = [*doses.steps, wording.dose_answer(changed, is_released=not is_held)]
    if verdict:
        starting = ", whose limits and dose are starting values" * changed.protocol.starting_values
        lines.append(
            f"Verdict: {verdict.outcome}, by the protocol {changed.protocol.name}{starting}."
        )
    lines += [f"  {check.reason}." for check in missed if check.name != "doses"]
    if wording.overruled(changed):
        name, reason = wording.standing_name, wording.standing_reason
        lines.append(f"Standing: {name(changed.standing)}. {reason(changed.standing)}")
    lines += [f"Warning: {text}" for text in wording.warnings(changed)]
    return lines, doses.count is not None and not is_held


def _refusal(error: ValidationError) -> InputError:
    fault = error.errors()[0]
    option = str(fault["loc"][0]) if fault["loc"] else "drawn_from"
    cause = describe_fault({**fault, "loc": ()})
    return InputError(f"--{option.replace('_', '-')}", cause, "see 'vetcasa doses --help'")


def assess_request(request: DoseRequest) -> Record:
    """Assess the sample that the file and the numbers describe together."""
    source = request.result or "doses"
    found = _read(request.result) if request.result else None
    sample, result = _sample_in(found)
    protocol = _protocol(sample.protocol, request)
    typed = request.motility, request.progressive, request.normal, request.viability
    names = TOTAL_MOTILITY, PROGRESSIVE_MOTILITY, NORMAL_FORMS, VIABLE
    shares = _given(**dict(zip(names, typed, strict=True)))
    species, on_species = _species(found, protocol, request.species)
    changed = _changed(sample, request).changed(protocol=protocol)
    if isinstance(found, Record) and found.pooled_from and changed == sample and not shares:
        return found
    if sample.pooled_from or sample.details.retest_of is not None:
        cause = "is a pool or a retest, whose doses are settled"
        raise InputError(source, cause, "give its values as numbers instead")
    standing = found.standing if isinstance(found, Record) else None
    record = assess_result(changed.changed(species=species), result, shares).with_standing(standing)
    return record.model_copy(update={"warnings": record.warnings + on_species})


def _read(path: Path) -> Record | SampleResult:
    path = path / "result.json" if path.is_dir() else path
    text = read_text(path, MAX_BYTES)
    try:
        if "record_version" in json.loads(text):
            return Record.model_validate_json(text)
        result = TypeAdapter(SampleResult).validate_json(text)
        Species.model_validate(result.species)
    except (ValueError, TypeError, RecursionError) as error:
        remedy = "give the result.json of analyze, or a sample's JSON file"
        raise InputError(path, "is not a motility result", remedy) from error
    return result


def _sample_in(found: Record | SampleResult | None) -> tuple[Sample, SampleResult | None]:
    """Return the sample that a file tells of, and its fields' result."""
    species = profiles.load_species(GENERIC)
    if isinstance(found, Record):
        result = found.result
        if result:  # version 0.1.0 kept the bench's warnings about fields out of the result
            on_fields = (w for w in found.warnings if w.field or w.code == Code.COOLING)
            result = replace(result, warnings=(*dict.fromkeys((*result.warnings, *on_fields)),))
        return Sample(**found.facts(), species=found.species or species), result
    details = UNNAMED
    if found:
        species = Species.model_validate(found.species)
        stated = _given(dilution=found.dilution, state=found.state)
        details = details.model_copy(
            update=stated | {"dilution_confirmed": found.dilution_confirmed}
        )
    protocol = load_protocol(species.name if species.name in profiles.protocol_names() else GENERIC)
    return Sample(details=details, protocol=protocol, species=species), found


def _species(
    found: Record | SampleResult | None, protocol: Protocol, named: str | None
) -> tuple[Species, tuple[Notice, ...]]:
    """Return the species that is named, or else the file's, or else the protocol's."""
    if found and found.species and not named:
        return Species.model_validate(found.species), ()
    if named or protocol.species in profiles.species_names():
        return profiles.load_species(named or protocol.species), ()
    message = (
        f"The species {protocol.species} is not built in, so the count and the volume were not "
        "checked against its ranges. Give its file with --species."
    )
    return profiles.load_species(GENERIC), (Notice(Code.UNCONFIRMED, message),)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _changed(sample: Sample, request: DoseRequest) -> Sample:
    is_counted = request.concentration is not None
    # Beside a count, --drawn-from is that count's, and the slide keeps its own.
    slide = (is_counted and sample.details.drawn_from) or request.drawn_from
    details = _given(
        volume_ml=request.volume_ml,
        extender_added_ml=request.extender_added_ml,
        drawn_from=slide,
        state=request.state,
        dilution_confirmed=request.confirm_dilution or None,
    )
    if request.volume_ml is not None or request.confirm_volume:
        details["volume_confirmed"] = request.confirm_volume
    is_extended = "extended" in (sample.details.drawn_from, sample.entries.concentration_drawn_from)
    is_refolded = is_extended and request.volume_ml not in (None, sample.details.volume_ml)
    if is_counted or is_refolded or _given(of=request.drawn_from, ml=request.extender_added_ml):
        details["dilution_confirmed"] = request.confirm_dilution  # the sample's was for its own
    entries = Entries(**_given(concentration_m_per_ml=request.concentration))
    if request.drawn_from and (is_counted or sample.entries.concentration_m_per_ml):
        entries = entries.model_copy(update={"concentration_drawn_from": request.drawn_from})
    try:
        checked = Details(**sample.details.model_dump() | details)
    except ValidationError as error:
        raise _refusal(error) from error
    return sample.changed(details=checked, entries=sample.entries.merged(entries))


def _protocol(protocol: Protocol, request: DoseRequest) -> Protocol:
    protocol = load_protocol(request.protocol) if request.protocol else protocol
    rule = protocol.dose.model_dump() if protocol.dose else _rule_from_shares(request)
    rule |= _given(
        cells_millions=request.dose_millions,
        volume_ml=request.dose_ml,
        counts=request.counts,
        freeze_survival_pct=request.freeze_survival,
        min_extender_ratio=request.min_extender_ratio,
    )
    if not {"cells_millions", "volume_ml"} <= rule.keys():
        remedy = "give --dose-millions and --dose-ml, or a --protocol that makes doses"
        raise InputError("doses", "nothing says what a dose holds", remedy)
    if "counts" not in rule:
        raise InputError("--counts", "is needed here", "give all, motile or progressive")
    return protocol.model_copy(update={"dose": DoseRule(**rule)})


def _rule_from_shares(request: DoseRequest) -> dict[str, Any]:
    """With no protocol to say so, the shares that were typed are the ones that count."""
    typed = list(_given(motile=request.motility, progressive=request.progressive))
    rule: dict[str, Any] = {"normal_only": request.normal is not None}
    if len(typed) == 1 or not (typed or request.result):
        rule["counts"] = typed[0] if typed else "all"
    return rule
