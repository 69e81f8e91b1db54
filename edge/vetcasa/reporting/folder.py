"""The folder of results. While result.json is there, the files beside it belong to it."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.files import check_not_input, replacing
from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Frame
from vetcasa.core.results import SampleResult
from vetcasa.formats.kept import write_kept
from vetcasa.formats.mot import write_tracks
from vetcasa.profiles import Species
from vetcasa.reporting.cells import write_cells
from vetcasa.reporting.papers import Papers

RESULT = "result.json"
CELLS = "cells.csv"
PDF, PAGE = "result.pdf", "result.html"
_SIGNATURES = {PDF: b"/Creator (vetcasa)", PAGE: b'<meta name="generator" content="vetcasa">'}
_FIELD_FILE = re.compile(r"field-\d+\.(tracks\.txt|tracks\.jpg|overlay\.mp4|kept\.npz)")


def kept_path(folder: Path, number: int) -> Path:
    return folder / f"field-{number}.kept.npz"


def check_writable(out: Path) -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(out, "is not a folder that can be written to", "choose another --out")


def begin_results(out: Path) -> None:
    """Withdraw an earlier result, so that a run which fails leaves none looking current."""
    check_writable(out)
    for earlier in (out / name for name in (RESULT, PDF, PAGE)):
        if earlier.exists():
            if _is_foreign(earlier):
                raise InputError(earlier, "was not written by vetcasa", "choose another --out")
            earlier.unlink()


def write_results(
    out: Path,
    result: SampleResult,
    fields: Sequence[MeasuredField],
    *,
    overlay_frames: Sequence[Iterable[Frame]] | None = None,
    kept: Sequence[object] = (),
    drawn: bool = True,
    papers: Papers | None = None,
) -> None:
    """Write every file whole, and result.json last.

    `fields`, `overlay_frames` and `kept` have an item for each input. One that is left out gets
    only its kept file. Unless `drawn`, so does every field. With `papers`, the result gets its
    page, and its PDF if it was filmed.
    """
    sources = [Path(field.observation.source) for field in fields]
    check_not_input(out / CELLS, sources)
    begin_results(out)
    counted = {each.field: fields[each.field - 1] for each in result.fields}
    filmed = [(n, field) for n, field in counted.items() if field.observation.first_frame]
    if filmed:  # tracks that are measured again keep the files of the run that made them
        _remove_field_files(out, sources)
    for stale in out.glob("field-*.kept.npz"):
        stale.unlink()
    for number, content in enumerate(kept, 1):
        with replacing(kept_path(out, number)) as scratch:
            write_kept(scratch, content)
    for number, field in filmed if drawn else ():
        from vetcasa.reporting import drawing  # tracks alone need neither OpenCV nor PyAV

        with replacing(out / f"field-{number}.tracks.txt") as scratch:
            write_tracks(scratch, field.observation.input_tracks())
        with replacing(out / f"field-{number}.tracks.jpg") as scratch:
            drawing.write_picture(scratch, field)
        if overlay_frames:
            from vetcasa.reporting.overlay import write_overlay

            path = out / f"field-{number}.overlay.mp4"
            check_not_input(path, sources)
            with replacing(path) as scratch:
                write_overlay(scratch, field, overlay_frames[number - 1])
    with replacing(out / CELLS) as scratch:
        write_cells(scratch, counted, Species.model_validate(result.species).gates)
    if papers:
        with replacing(out / PAGE) as scratch:
            scratch.write_bytes(papers.page(counted, out / CELLS))
    if papers and filmed:
        shown = min(filmed, key=lambda each: result.fields_to_show.index(each[0]))[1]
        with replacing(out / PDF) as scratch:
            scratch.write_bytes(papers.pdf(shown))
    with replacing(out / RESULT) as scratch:
        scratch.write_text(result.to_json(), encoding="utf-8")


def is_output(path: Path) -> bool:
    """Tell whether an analysis wrote this file, as results may lie among the recordings."""
    return path.name in (RESULT, CELLS, PDF, PAGE) or bool(_FIELD_FILE.fullmatch(path.name))


def _is_foreign(path: Path) -> bool:
    """Whether it is another program's file. JSON that does not parse is a damaged result."""
    if path.is_dir():
        return True
    if signature := _SIGNATURES.get(path.name):
        return (content := path.read_bytes()) != b"" and signature not in content
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        return False
    return not isinstance(content, dict) or "schema_version" not in content


def _remove_field_files(out: Path, sources: Sequence[Path]) -> None:
    inputs = {source.resolve() for source in sources}
    for path in out.glob("field-*"):
        if _FIELD_FILE.fullmatch(path.name) and path.resolve() not in inputs:
            path.unlink()
