"""A result as the line protocol carries it: whole, but short enough for a slow line."""

from typing import Any

from vetcasa.core.quantities import QUANTITIES
from vetcasa.release.record import Record
from vetcasa.reporting.slip import unmet, warning_codes
from vetcasa.reporting.wording import species, standing_reason
from vetcasa.results.values import Value


def report(record: Record) -> dict[str, Any]:
    head = {"analyzer", "sample", "revision", "reason", "collected_at", "finished_at", "clock"}
    verdict, doses, standing = record.verdict, record.doses, record.standing
    return {
        **record.model_dump(mode="json", include=head),
        **record.details.model_dump(mode="json"),
        "protocol": record.protocol.name,
        "starting_values": record.protocol.starting_values,
        "species": species(record),
        "pooled_from": [part.model_dump() for part in record.pooled_from],
        "fields": len(record.counted_fields),
        "values": {name: _value(name, value) for name, value in record.values.items()},
        "warnings": warning_codes(record),
        "verdict": verdict and verdict.outcome,
        "unmet": unmet(record),
        "standing": standing and standing.state,
        "standing_reason": standing_reason(standing),
        "standing_by": standing and standing.by,
        "standing_update": record.edition[2],
        "doses": doses
        and doses.model_dump(include={"count", "extender_ml", "problem"})
        | {"for_release": record.is_for_release},
    }


def _value(name: str, value: Value) -> dict[str, Any]:
    content = {"value": value.value, "unit": QUANTITIES[name].ascii_unit, "origin": value.origin}
    return content | ({"interval_95": value.interval_95} if value.interval_95 else {})
