"""Stored samples as one file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.release.record import Record
from vetcasa.reporting.daily import CsvSettings, daily_csv
from vetcasa.reporting.letterhead import Letterhead
from vetcasa.results.fields.marks import without_false_tracks
from vetcasa.store import Store
from vetcasa.store.database import DamagedError

ROWS_AT_ONCE = 200


def write_export(path: Path, store: Store, samples: Sequence[int], *, decimal_comma: bool) -> None:
    """Write samples as a table, as whole records or as one report, by the file's suffix.

    Damaged ones are left out. The first is raised once the others have been written.
    """
    suffix, damage = path.suffix.lower(), list[DamagedError]()

    def read(samples: Sequence[int]) -> Iterator[Record]:
        for sample in samples:
            try:
                yield store.get(sample)
            except DamagedError as error:
                damage.append(error)

    if suffix not in (".csv", ".json", ".pdf"):
        raise InputError(path, "names no format", "end it in .csv, .json or .pdf")
    if not samples or (suffix == ".pdf" and len(samples) > 1):
        remedy = "give one sample's number" if samples else "check the search"
        raise InputError(path, f"would hold {len(samples)} samples", remedy)
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix == ".csv":
            settings, ordered = CsvSettings(decimal_comma=decimal_comma), sorted(samples)
            file.write(header := daily_csv([], settings))
            records = read([sample for sample, _ in groupby(ordered)])
            while some := list(islice(records, ROWS_AT_ONCE)):
                file.write(daily_csv(some, settings).removeprefix(header))
        elif suffix == ".json":
            file.write(b"[")
            for place, record in enumerate(read(samples)):
                file.write(f"{',' * bool(place)}\n{record.model_dump_json()}".encode())
            file.write(b"\n]\n")
        else:
            from vetcasa.reporting.sheet import sample_pdf

            record, head = store.get(samples[0]), _kept_letterhead(store)
            picture = record_picture(store, record)
            file.write(sample_pdf(record, lab_name=head.lab_name, logo=head.logo, picture=picture))
    if damage:
        cause = f"{damage[0].cause}, and {path.name} lacks {len(damage):,} of its samples"
        raise DamagedError(damage[0].source, cause, damage[0].remedy)


def keep_letterhead(store: Store, letterhead: Letterhead) -> None:
    """Note the letterhead in the store, for reports that are made without the service."""
    if _kept_letterhead(store) != letterhead:
        with store.database.transaction():
            store.database.set_state("lab_name", letterhead.lab_name)
            store.database.set_state("logo", letterhead.logo.hex() if letterhead.logo else None)


def _kept_letterhead(store: Store) -> Letterhead:
    name, logo = map(store.database.state, ("lab_name", "logo"))
    return Letterhead(name or "", bytes.fromhex(logo) if logo else None)


def record_picture(store: Store, record: Record) -> bytes | None:
    """Return a JPEG of the first field to show that still has its footage."""
    from vetcasa.reporting.drawing import field_picture

    marks = {entry.number: entry.marks for entry in record.fields}
    for number in record.result.fields_to_show if record.result else ():
        with suppress(InputError):
            return field_picture(without_false_tracks(store.field(record, number), marks[number]))
    return None
