"""A result as the records of ASTM E1394 (CLSI LIS2-A2)."""

from collections.abc import Iterator
from dataclasses import dataclass

from vetcasa.core.quantities import QUANTITIES, VOLUME
from vetcasa.core.version import VERSION
from vetcasa.release.record import Record
from vetcasa.reporting.slip import unmet
from vetcasa.reporting.wording import species, standing_reason
from vetcasa.serial_link.text_mode import spelled

Fields = dict[int, str | tuple[str, ...]]
"""By their numbers in the standard. A tuple holds components."""
_ESCAPES = str.maketrans({"|": "&F&", "^": "&S&", "\\": "&R&", "&": "&E&"})
_BARRED = b"\xff"
_TIME = "%Y%m%d%H%M%S"


@dataclass(frozen=True)
class _Test:
    code: str
    label: str
    value: str | None
    unit: str = ""
    remarks: tuple[tuple[str, ...], ...] = ()


def records(record: Record, charset: str) -> list[bytes]:
    """Encode a result. One edition always gives the same bytes, so a repeat is plain to see."""
    return [_encode(kind, fields, charset) for kind, fields in _message(record)]


def _message(record: Record) -> Iterator[tuple[str, Fields]]:
    details, finished = record.details, record.finished_at.strftime(_TIME)
    sample, revision = str(record.sample), str(record.revision)
    update = record.edition[2]
    status = "F" if record.revision == 1 and not update else "C"
    header: Fields = {
        3: f"{record.analyzer}-{sample}-{revision}" + f".{update}" * bool(update),
        5: ("vetcasa", VERSION, record.analyzer),
        12: "P",
        13: "LIS2-A2",
        14: finished,
    }
    yield "H", header
    yield "P", {2: "1", 3: details.animal}
    order: Fields = {
        2: "1",
        3: details.ejaculate or f"{record.analyzer}-{sample}",
        4: (sample, revision),
        5: ("", "", "", record.protocol.name),
        6: "R",
        8: record.collected_at.strftime(_TIME),
        16: ("SEMEN", species(record)),
        23: finished,
        26: status,
    }
    yield "O", order
    yield from _comments(tuple(_sample_remarks(record)))
    for number, test in enumerate(_tests(record), 1):
        result: Fields = {
            2: str(number),
            3: ("", test.label, "", test.code),
            4: test.value or "",
            5: test.unit,
            9: "X" if test.value is None else status,
            11: details.operator,
            13: finished,
            14: record.analyzer,
        }
        yield "R", result
        yield from _comments(test.remarks)
    yield "L", {2: "1", 3: "N"}


def _sample_remarks(record: Record) -> Iterator[tuple[str, ...]]:
    yield from dict.fromkeys(("warning", w.code.value, w.message) for w in record.warnings)
    for part in record.pooled_from:
        yield "pooled", str(part.sample), str(part.revision), part.animal, part.ejaculate
    details = record.details
    notes = {
        "state": details.state,
        "breed": details.breed,
        "collection_time": details.collection_time,
        "dose_ml": details.dose_ml,
        "limits": "starting values" if record.protocol.starting_values else "",
        "retest_of": details.retest_of,
        "revised": record.reason,
        "note": details.note,
    }
    yield from ((name, str(text)) for name, text in notes.items() if text)


def _tests(record: Record) -> Iterator[_Test]:
    for name, value in record.values.items():
        quantity = QUANTITIES[name]
        remarks: list[tuple[str, ...]] = []
        if value.origin != "measured":
            remarks.append(("origin", value.origin))
        if value.interval_95:
            remarks.append(("interval_95", *map(quantity.number, value.interval_95)))
        number = None if value.value is None else quantity.number(value.value)
        yield _Test(quantity.code, quantity.label, number, quantity.ascii_unit, tuple(remarks))
    if record.verdict:
        reasons = tuple(("unmet", reason) for reason in unmet(record))
        yield _Test("VERDICT", "Verdict", record.verdict.outcome, remarks=reasons)
    if doses := record.doses:
        count = None if doses.count is None else str(doses.count)
        problem = doses.problem or ("" if record.is_for_release else "Not for release.")
        yield _Test("DOSES", "Doses", count, remarks=(("problem", problem),) if problem else ())
        volume = QUANTITIES[VOLUME]
        to_add = None if doses.extender_ml is None else volume.number(doses.extender_ml)
        yield _Test("EXTADD", "Extender to add", to_add, volume.ascii_unit)
    if record.details.batch:
        yield _Test("BATCH", "Batch", record.details.batch)
    if standing := record.standing:
        why = (("reason", reason),) if (reason := standing_reason(standing)) else ()
        yield _Test("STANDING", "Standing", standing.state, remarks=why)


def _comments(remarks: tuple[tuple[str, ...], ...]) -> Iterator[tuple[str, Fields]]:
    for number, remark in enumerate(remarks, 1):
        yield "C", {2: str(number), 3: "I", 4: remark, 5: "G"}


def _encode(kind: str, fields: Fields, charset: str) -> bytes:
    texts = [kind]
    for number in range(2, max(fields) + 1):
        field = fields.get(number, "")
        parts = (field,) if isinstance(field, str) else field
        allowed = (spelled(part, charset, _BARRED) for part in parts)
        texts.append("^".join(part.translate(_ESCAPES) for part in allowed))
    if kind == "H":
        texts[1] = "\\^&"
    return "|".join(texts).encode(charset)
