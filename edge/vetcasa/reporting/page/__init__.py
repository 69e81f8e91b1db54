"""result.html: one page, with nothing to fetch, that shows why each number is what it is."""

import json
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from vetcasa.core.measures import MeasuredField
from vetcasa.core.quantities import QUANTITIES
from vetcasa.core.sights import Sights
from vetcasa.release.record import Record
from vetcasa.reporting import wording
from vetcasa.reporting.letterhead import Letterhead
from vetcasa.reporting.page.playback import encoded, playback

MAX_FIELDS = 12
MAX_POINTS = 240_000
MAX_ROWS = 12_000
MAX_PICTURE_BYTES = 6_000_000
"""The fields share these equally, which keeps a page under 15 MB."""


def result_page(
    record: Record,
    fields: Mapping[int, MeasuredField],
    sights: Mapping[int, Sights],
    cells: Path,
    letterhead: Letterhead,
) -> bytes:
    """Return the page. `fields` are those that count, and `cells` is their cells.csv."""
    played = list(fields)[:MAX_FIELDS]
    shares = [limit // len(played) for limit in (MAX_POINTS, MAX_ROWS, MAX_PICTURE_BYTES)]
    plays = {n: playback(fields[n], sights.get(n, Sights()), *shares) for n in played}
    columns, rows = _rows(cells, {n: set(play["tracks"]) for n, play in plays.items()})
    content = {
        "title": wording.identity(record),
        "lab": letterhead.lab_name,
        "logo": letterhead.logo and encoded(letterhead.logo),
        "values": _values(record),
        "warnings": wording.warnings(record),
        "fieldTable": wording.field_rows(record),
        "settings": [
            [label, fact]
            for label, fact in (wording.sample_facts(record) | wording.settings(record)).items()
            if fact
        ],
        "columns": columns,
        "fields": [play | {"field": n, "rows": rows[n]} for n, play in plays.items()],
        "unplayed": len(fields) - len(played),
    }
    parts = {kind: _part(f"page.{kind}") for kind in ("css", "js")}
    # With no "<" left, nothing that a user named can end the script element.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_part("page.html")).substitute(parts, data=data).encode()


def _part(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _values(record: Record) -> list[dict[str, Any]]:
    return [
        {
            "label": QUANTITIES[name].label + " (proposed)" * (value.origin == "proposed"),
            "text": "withheld" if value.value is None else QUANTITIES[name].text(value.value),
            "interval": " to ".join(map(QUANTITIES[name].number, value.interval_95 or ())),
            "headline": name in wording.headlines(record),
        }
        for name, value in (record.values | record.proposals).items()
    ]


def _rows(
    cells: Path, tracks: Mapping[int, set[int]]
) -> tuple[list[str], dict[int, list[tuple[int, str]]]]:
    """The headings of cells.csv, and by field the number and text of each line that is played."""
    rows: dict[int, list[tuple[int, str]]] = {number: [] for number in tracks}
    with cells.open(encoding="utf-8") as file:
        columns = next(file).strip().split(",")
        for number, line in enumerate(file, 2):
            field, track = map(int, line.split(",", 2)[:2])
            if track in tracks.get(field, ()):
                rows[field].append((number, line.strip()))
    return columns, rows
