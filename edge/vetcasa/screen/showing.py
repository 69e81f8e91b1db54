"""A record as the page shows it, worded as the reports word it."""

from dataclasses import asdict
from typing import Any

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.core.quantities import FORM_VALUES, NORMAL_FORMS, QUANTITIES, TOTAL_CELLS, report_order
from vetcasa.release.record import Record
from vetcasa.release.verdicts import unusable
from vetcasa.reporting import wording
from vetcasa.results.fields.histograms import BIN_UM_S

ALWAYS_SHOWN = (CONCENTRATION, TOTAL_CELLS, TOTAL_MOTILITY, PROGRESSIVE_MOTILITY, NORMAL_FORMS)


def shown_record(record: Record) -> dict[str, Any]:
    """Return a record's keys, and `shown`: each value as text, with the reason for any doubt."""
    content = record.model_dump(mode="json")
    measured = {field.field: field for field in record.result.fields} if record.result else {}
    for field in content["fields"]:
        field["values"] = asdict(measured[field["number"]]) if field["number"] in measured else None
    names = report_order([*record.values, *ALWAYS_SHOWN])
    tails = (record.values | record.proposals) if record.result and record.result.forms else {}
    return content | {
        "shown": {name: _shown_value(record, name) for name in names},
        "tails": [_shown_value(record, name) for name in FORM_VALUES if name in tails],
        "tails_remark": wording.tails_remark(record),
        "warning_texts": wording.warnings(record),
        "standing_reason": wording.standing_reason(record.standing),
        "is_overruled": wording.overruled(record),
        "bin_um_s": BIN_UM_S,
    }


def _shown_value(record: Record, name: str) -> dict[str, Any]:
    quantity, value = QUANTITIES[name], record.values.get(name) or record.proposals.get(name)
    interval = value and value.interval_95
    return {
        "name": name,
        "label": quantity.label,
        "unit": quantity.unit,
        "number": quantity.number(value.value) if value and value.value is not None else None,
        "interval": interval and "–".join(map(quantity.number, interval)),
        "origin": value and value.origin,
        "withheld": value is not None and value.value is None,
        "doubt": unusable(record, name),
    }
