"""A day's samples, from a spreadsheet."""

import difflib

from vetcasa.core.errors import InputError
from vetcasa.formats.tables import Table, TableRow, plain_heading, read_table

SOURCE = "worklist"
MAX_BYTES = 1_000_000
MAX_ROWS = 2000
_NOTE_LENGTH = 400

_HEADINGS = {
    "animal": "animal|animal id|animal no|animal name|sire|sire id|ear tag|bull|boar|stallion|ram",
    "ejaculate": "ejaculate|ejaculate id|ejaculate no",
    "breed": "breed",
    "collection_time": "collection time|time of collection|time collected",
    "dose_ml": "dose ml|dose volume|dose volume ml|straw ml|straw volume|straw volume ml",
    "operator": "operator|technician",
    "protocol": "protocol",
    "species": "species",
    "chamber": "chamber",
    "dilution": "dilution",
    "objective": "objective",
    "volume_ml": "volume ml|volume|vol|vol ml",
    "extender_added_ml": "extender added ml|extender added|extender already added ml",
    "drawn_from": "drawn from",
    "stage_c": "stage c|stage",
    "state": "state",
    "batch": "batch",
    "retest_of": "retest of",
}
_KEYS = {heading: key for key, headings in _HEADINGS.items() for heading in headings.split("|")}
_UNITS = {
    "dose_ml": "ml",
    "volume_ml": "ml",
    "extender_added_ml": "ml",
    "stage_c": "°? ?c",
    "retest_of": "",
}
_NOTES = ("note", "notes", "comment", "comments", "remarks")
_CHOICES = ("drawn_from", "state")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")

Row = dict[str, str | float]


def read_worklist(content: bytes) -> dict[int, Row]:
    """Read each sample's details, by its line. Unknown columns join its note."""
    table = read_table(SOURCE, content, _KEYS, "animal", max_bytes=MAX_BYTES, max_rows=MAX_ROWS)
    _refuse_misspelt(table)
    rows = {row.line: details for row in table.rows if not _is_total(details := _details(row))}
    if not rows:
        raise InputError(SOURCE, "has a header and no samples", "add a row for each sample")
    return rows


def _refuse_misspelt(table: Table) -> None:
    """A misspelt dilution or extender must not slip into the note and leave a default in force."""
    keys = [key for _, key in table.columns]
    # These two change no number, and "Breeder" or "Collection date" is no slip for them.
    known = [name for name, key in _KEYS.items() if key not in ("breed", "collection_time")]
    for heading, key in table.columns:
        alike = [] if key else difflib.get_close_matches(plain_heading(heading), known, cutoff=0.8)
        if meant := next((_KEYS[name] for name in alike if _KEYS[name] not in keys), None):
            raise InputError(SOURCE, f"the column {heading!r} is not known", f"head it {meant}")


def _details(row: TableRow) -> Row:
    details: Row = {}
    for key in row.cells:
        if key in _UNITS:
            details[key] = row.number(key, _UNITS[key])
        else:
            details[key] = row.text(key).casefold() if key in _CHOICES else row.text(key)
    notes = [
        text if plain_heading(heading) in _NOTES else f"{heading}: {text}"
        for heading, text in row.others
    ]
    if notes:
        details["note"] = "; ".join(notes)[:_NOTE_LENGTH]
    return details


def _is_total(row: Row) -> bool:
    title = plain_heading(str(row.get("animal", "")))
    return title in _TOTALS and len(row) > 1 and row.keys() <= {"animal", "ejaculate", *_UNITS}
