"""A record in words, for the report and the label."""

from pathlib import PurePath

from vetcasa.core.forms import FORMS, NORMAL, UNCLEAR
from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, Code
from vetcasa.core.quantities import NORMAL_FORMS, QUANTITIES, names_in
from vetcasa.core.results import ESTIMATES, quantities_of
from vetcasa.profiles import Gate
from vetcasa.release.record import Record, Standing
from vetcasa.reporting.summary import head_length, warning_texts, why_no_tail_shares
from vetcasa.results.values import Value

Facts = dict[str, object]
"""By label. An empty one is not printed."""


def outcome(record: Record) -> str:
    if record.revision == 0:
        return "NOT FINISHED"
    return record.verdict.outcome.upper() if record.verdict else "NO LIMITS SET"


def standing_name(standing: Standing | None) -> str:
    return standing.state.replace("_", " ") if standing else "not stored"


def standing_reason(standing: Standing | None) -> str:
    """Say what stands against a release, and which printed labels must go."""
    if standing is None:
        return ""
    void = " and ".join(map(str, standing.void_labels))
    labels = void and f"Destroy any label of revision {void}."
    return " ".join(filter(None, (standing.reason, labels)))


def overruled(record: Record) -> bool:
    """Tell whether later events, and not the verdict, decide the standing."""
    return bool(record.verdict and record.standing and record.standing.overrules_verdict)


def is_from_files(record: Record) -> bool:
    """Tell whether a command made it from files, so that it has no number, animal or date."""
    return record.sample == 0


def identity(record: Record) -> str:
    if is_from_files(record) and record.result:
        first, *others = (PurePath(field.source) for field in record.result.fields)
        name = f"{first.parent.name}/{first.name}".lstrip("/") if others else first.name
        return _text(name) + f" and {len(others)} more" * bool(others)
    kind = "Pool" if record.pooled_from else "Sample"
    return f"{kind} {record.sample}, revision {record.revision}"


def collected(record: Record) -> str:
    doubt = {"ok": "", "unset": " (the clock was not set)", "backward": " (the clock went back)"}
    return f"{record.collected_at:%Y-%m-%d %H:%M}{doubt[record.clock]}"


def species(record: Record) -> str:
    return record.details.species or record.protocol.species


def dose_content(record: Record) -> str:
    rule = record.protocol.dose
    assert rule is not None
    words = [rule.counts] * (rule.counts != "all") + ["normal"] * rule.normal_only
    after = " after freezing" * bool(rule.freeze_survival_pct)
    cells = " ".join([f"{rule.cells_millions:,g} million", *words, "cells"])
    return f"{cells}{' with sound tails' * rule.sound_tails_only}{after} in {rule.volume_ml:g} mL"


def extender_to_add(record: Record) -> str:
    assert record.doses is not None
    return f"{record.doses.extender_ml:,.10g} mL of extender"


def dose_answer(record: Record, *, is_released: bool) -> str:
    doses = record.doses
    assert doses is not None
    if doses.problem:
        return doses.problem
    made = f"{doses.count:,} dose{'s' * (doses.count != 1)}"
    extender = extender_to_add(record)
    if is_released:
        return f"{made} of {dose_content(record)}. Add {extender}."
    return f"Not for release. It would make {made}, with {extender}."


def headlines(record: Record) -> tuple[str, ...]:
    """Return the names of the values that a reader looks for first."""
    if record.protocol.kind == "soundness":
        return PROGRESSIVE_MOTILITY, NORMAL_FORMS, TOTAL_MOTILITY
    return CONCENTRATION, TOTAL_MOTILITY, PROGRESSIVE_MOTILITY, NORMAL_FORMS


def paper_values(record: Record) -> dict[str, Value]:
    """Return the values in a paper's order. A certificate leads with what its verdict needs."""
    if record.protocol.kind != "soundness":
        return record.values | record.proposals
    values, unneeded = record.values, _not_needed(record)
    names = [*headlines(record), *(name for name in values if name not in unneeded)]
    names += [name for name in values if values[name].value is not None]
    return {name: values[name] for name in names if name in values}


def _not_needed(record: Record) -> set[str]:
    """A soundness examination asks for no count, unless the laboratory has set a limit on it."""
    if record.protocol.kind != "soundness":
        return set()
    counts = set(names_in("amount", "count"))
    return set() if counts & record.protocol.limits.keys() else counts


def warnings(record: Record) -> list[str]:
    """Word a record's warnings, less the one that the doses tell and those on a needless count."""
    unneeded = _not_needed(record)
    others = [
        notice
        for notice in record.warnings
        if notice.code != Code.TOO_DILUTE
        and not (notice.withheld and notice.field is None and unneeded.issuperset(notice.withheld))
    ]
    fields = max(len(record.fields), len(record.result.fields) if record.result else 0)
    return list(warning_texts(others, fields))


def sample_facts(record: Record) -> Facts:
    details, exam = record.details, record.entries.exam
    if is_from_files(record):
        stated = {"Breed": details.breed, "Collected": details.collection_time}
        return {"Species": species(record), **stated}
    is_own_time = details.state == "fresh" and not details.collection_time
    facts: Facts = {
        "Animal": details.animal,
        "Ejaculate": details.ejaculate,
        "Batch": details.batch,
        "Species": f"{species(record)}, {details.state}",
        "Breed": details.breed,
        "Dose": details.dose_ml and f"{details.dose_ml:g} mL",
        "Collected": collected(record) if is_own_time else details.collection_time,
        "Examined": not is_own_time and collected(record),
        "Finished": f"{record.finished_at:%Y-%m-%d %H:%M}",
        "Operator": details.operator,
        "Retest of": details.retest_of and f"sample {details.retest_of}",
    }
    if exam:
        facts["Owner"] = exam.owner
        facts["Age"] = exam.age_months and f"{exam.age_months:g} months"
        facts["Scrotum"] = exam.scrotal_cm and f"{exam.scrotal_cm:g} cm round"
    return facts


def remarks(record: Record) -> Facts:
    exam, protocol = record.entries.exam, record.protocol
    tally = record.entries.tally
    forms = [
        f"{form.label} {tally[name]}"
        + " (counted as normal)" * (name != NORMAL and name in protocol.counted_normal)
        for name, form in FORMS.items()
        if tally.get(name)
    ]
    parts = [
        f"sample {part.sample} rev. {part.revision} ({f'{part.animal} {part.ejaculate}'.strip()})"
        for part in record.pooled_from
    ]
    no_shares = record.result and why_no_tail_shares(record.result)
    return {
        "Pooled from": "; ".join(parts),
        "Findings": exam and exam.findings,
        "Tally": forms and f"{sum(tally.values())} cells: {', '.join(forms)}",
        "Tails": f"No shares from the fields. {no_shares}" if no_shares else tails_remark(record),
        "Left out": "; ".join(
            f"field {field.number} ({field.left_out})" for field in record.fields if field.left_out
        ),
        "Revised": record.reason,
        "Note": record.details.note,
    }


def tails_remark(record: Record) -> str:
    """Say what the shares of droplets and tail defects rest on, if the fields gave any."""
    forms = record.result and record.result.forms
    if not forms or forms.reason:
        return ""
    cells = sum(forms.cells.values())
    basis = {
        "proposed": "proposed by a model that is not validated",
        "confirmed": f"corrected from {forms.answers} that were looked at",
        "measured": "by the laboratory's validated model",
    }[forms.origin]
    judged = cells - forms.cells[UNCLEAR]
    return f"{judged:.0f} of {cells:.0f} cells judged, {basis}. They say nothing of head shape."


def settings(record: Record) -> Facts:
    details, result = record.details, record.result
    kept = record.counted_fields
    stage_c = [field.stage_c for field in kept if field.stage_c is not None]
    since_s = [field.since_loading_s for field in kept if field.since_loading_s is not None]
    camera = (kept[0].camera if kept else None) or {}
    is_entered = record.entries.concentration_m_per_ml is not None
    liquid = record.entries.concentration_drawn_from
    count_from = record.entries.concentration_source, liquid and f"{liquid} semen"
    facts: Facts = {
        "Protocol": not is_from_files(record) and record.protocol.name,
        "Count from": is_entered and ", ".join(filter(None, count_from)),
        "Drawn from": details.drawn_from and f"{details.drawn_from} semen",
        "Stage": _span(stage_c or [c for c in [details.stage_c] if c is not None], "°C"),
        "After loading": _span([round(seconds) for seconds in since_s], "s"),
        "Camera": camera.get("identity"),
        "Objective": details.objective,
    }
    for assay in record.assays:
        facts[assay.name.capitalize()] = (
            f"{assay.stills} still{'s' * (assay.stills != 1)} {assay.stain}"
        )
    if result is None or (gates := record.species) is None:
        return facts
    chamber, model = record.chamber, result.model
    confirmed = ", confirmed" * details.dilution_confirmed
    return facts | {
        "Fields": f"{len(result.fields)}, {result.frames:,} frames",
        "Frame rate": result.fps and f"{result.fps:.4g} fps",
        "Scale": result.um_per_px and f"{result.um_per_px:.4g} µm/px",
        "Head length": result.measured_head_length_um and head_length(result),
        "Chamber": chamber
        and f"{chamber.name}, {chamber.depth_um:g} µm, × {chamber.correction_factor:g}",
        "Dilution": result.dilution and f"{result.dilution} (semen + diluent){confirmed}",
        "Motile": f"{_gate(gates.motile)} or {_gate(gates.motile_in_place)}",
        "Progressive": _gate(gates.progressive),
        "Model": model and f"{model.name} {model.variant} {model.sha256[:8]}, {result.tracker}",
    }


def field_rows(record: Record) -> list[list[str]]:
    """Return a table of the fields that count, with its headings; none without a result."""
    if record.result is None:
        return []
    shown = [QUANTITIES[name] for name in (*ESTIMATES, "vap_um_s")]
    headings = ["Million/mL", "Motile, %", "Progressive, %", "VAP, µm/s"]
    rows = [["Field", "Source", "Frames used", "Cells a frame", *headings]]
    for field in record.result.fields:
        values, used = quantities_of(vars(field)), field.frames_used
        if record.result.concentration_m_per_ml is None:  # then no field's may pass for it
            values[CONCENTRATION] = None
        rows.append(
            [
                str(field.field),
                _text(PurePath(field.source).name),
                f"{field.frames:,}" if used is None else f"{used:,} of {field.frames:,}",
                "–" if field.cells_per_frame is None else f"{field.cells_per_frame:,.1f}",
                *(
                    "–"
                    if (value := values[each.name]) is None
                    else each.number(each.rounded(value))
                    for each in shown
                ),
            ]
        )
    return rows


def _text(file_name: str) -> str:
    """A name that is not UTF-8 holds stray bytes, which no paper can."""
    return file_name.encode(errors="replace").decode()


def _span(values: list[float], unit: str) -> str:
    ends = sorted({min(values), max(values)}) if values else []
    return " to ".join(f"{value:g}" for value in ends) + f" {unit}" if ends else ""


def _gate(minima: Gate) -> str:
    return ", ".join(
        f"{QUANTITIES[name].label} ≥ {least:g}{'%' * name.endswith('pct')}"
        for name, least in minima
        if least
    )
