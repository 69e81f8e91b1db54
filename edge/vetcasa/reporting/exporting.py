"""Stored samples as one file."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.release.record import Record
from vetcasa.reporting.daily import CsvSettings, daily_csv
from vetcasa.results.fields.marks import without_false_tracks
from vetcasa.store import Store


def write_export(path: Path, store: Store, samples: Sequence[int], *, decimal_comma: bool) -> None:
    """Write samples as a table, as whole records or as one report, by the file's suffix."""
    suffix, records = path.suffix.lower(), map(store.get, samples)
    if suffix not in (".csv", ".json", ".pdf"):
        raise InputError(path, "names no format", "end it in .csv, .json or .pdf")
    if not samples or (suffix == ".pdf" and len(samples) > 1):
        remedy = "give one sample's number" if samples else "check the search"
        raise InputError(path, f"would hold {len(samples)} samples", remedy)
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix == ".csv":
            file.write(daily_csv(records, CsvSettings(decimal_comma=decimal_comma)))
        elif suffix == ".json":
            for place, record in enumerate(records):
                file.write(f"{',' if place else '['}\n{record.model_dump_json()}".encode())
            file.write(b"\n]\n")
        else:
            from vetcasa.reporting.sheet import sample_pdf

            record, lab_name = next(records), store.database.state("lab_name") or ""
            file.write(sample_pdf(record, lab_name=lab_name, picture=record_picture(store, record)))


def record_picture(store: Store, record: Record) -> bytes | None:
    """Return a JPEG of the first field that counts and still has its footage."""
    from vetcasa.reporting.drawing import field_picture

    for entry in record.counted_fields:
        with suppress(InputError):
            field = store.field(record, entry.number)
            return field_picture(without_false_tracks(field, entry.marks))
    return None
