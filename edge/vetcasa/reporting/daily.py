"""A day's samples as a table for a spreadsheet: one row for each, in its latest revision."""

import codecs
from collections.abc import Callable, Iterable

from vetcasa.core.notices import CONCENTRATION
from vetcasa.core.quantities import (
    MEASURED_CONCENTRATION,
    NORMAL_FORMS,
    QUANTITIES,
    VIABLE,
    gate_of,
)
from vetcasa.core.settings import Checked
from vetcasa.formats.spreadsheet import Cell, spreadsheet_csv
from vetcasa.release.record import Record
from vetcasa.reporting.slip import unmet, warning_codes
from vetcasa.reporting.wording import species, standing_reason
from vetcasa.results.concentration import measured_concentration


class CsvSettings(Checked):
    decimal_comma: bool = False
    """For a spreadsheet that writes 1,5. Semicolons then part the cells."""


def _value(name: str, part: str) -> Callable[[Record], Cell]:
    return lambda record: getattr(record.values.get(name), part, None)


def _exam(name: str) -> Callable[[Record], Cell]:
    return lambda record: getattr(record.entries.exam, name, None)


def _extender_to_add(record: Record) -> Cell:
    return record.doses.extender_ml if record.doses and record.is_for_release else None


def _gates(record: Record) -> Cell:
    """In one cell, since each species has its own and the columns are fixed."""
    shares = ((gate_of(name), value.value) for name, value in record.values.items())
    return "; ".join(f"{gate}: {share}" for gate, share in shares if gate and share is not None)


COLUMNS: dict[str, Callable[[Record], Cell]] = {
    "sample": lambda record: record.sample,
    "revision": lambda record: record.revision,
    "collected_at": lambda record: f"{record.collected_at:%Y-%m-%d %H:%M:%S}",
    "finished_at": lambda record: f"{record.finished_at:%Y-%m-%d %H:%M:%S}",
    "animal": lambda record: record.details.animal,
    "ejaculate": lambda record: record.details.ejaculate,
    "batch": lambda record: record.details.batch,
    "verdict": lambda record: record.verdict.outcome if record.verdict else None,
    "standing": lambda record: record.standing.state if record.standing else None,
    "doses": lambda record: record.released_doses,
    "extender_to_add_ml": _extender_to_add,
    **{name: _value(name, "value") for name in QUANTITIES},
    MEASURED_CONCENTRATION: lambda record: measured_concentration(record, record.result),
    "concentration_origin": _value(CONCENTRATION, "origin"),
    "normal_forms_origin": _value(NORMAL_FORMS, "origin"),
    "gates_pct": _gates,
    "cells_graded": lambda record: round(record.result.cells_graded) if record.result else None,
    "reasons": lambda record: ". ".join(unmet(record)),
    "standing_reason": lambda record: standing_reason(record.standing),
    "standing_update": lambda record: record.edition[2],
    "warnings": lambda record: " ".join(warning_codes(record)),
    "species": species,
    "state": lambda record: record.details.state,
    "protocol": lambda record: record.protocol.name,
    "chamber": lambda record: record.details.chamber or record.protocol.chamber,
    "chamber_depth_um": lambda record: record.chamber.depth_um if record.chamber else None,
    "chamber_factor": lambda record: record.chamber.correction_factor if record.chamber else None,
    "dilution": lambda record: record.result.dilution if record.result else None,
    "retest_of": lambda record: record.details.retest_of,
    "pooled_from": lambda record: " and ".join(str(part.sample) for part in record.pooled_from),
    **{name: _exam(name) for name in ("owner", "age_months", "scrotal_cm", "physical", "findings")},
    "operator": lambda record: record.details.operator,
    "note": lambda record: record.details.note,
    "analyzer": lambda record: record.analyzer,
    "clock": lambda record: record.clock,
    "breed": lambda record: record.details.breed,
    "collection_time": lambda record: record.details.collection_time,
    "dose_ml": lambda record: record.details.dose_ml,
    "viable_origin": _value(VIABLE, "origin"),
}


class DailyTable:
    """A day's CSV. Rows are kept as written, so that one more costs the same on a busy day."""

    def __init__(self, records: Iterable[Record], settings: CsvSettings) -> None:
        self._comma = settings.decimal_comma
        self._rows: dict[int, tuple[tuple[int, ...], bytes]] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if record.edition > self._rows.get(record.sample, ((), b""))[0]:
            row = [column(record) for column in COLUMNS.values()]
            line = spreadsheet_csv([row], decimal_comma=self._comma).removeprefix(codecs.BOM_UTF8)
            self._rows[record.sample] = record.edition, line

    def csv(self) -> bytes:
        header = spreadsheet_csv([list(COLUMNS)], decimal_comma=self._comma)
        return header + b"".join(self._rows[sample][1] for sample in sorted(self._rows))


def daily_csv(records: Iterable[Record], settings: CsvSettings) -> bytes:
    return DailyTable(records, settings).csv()
