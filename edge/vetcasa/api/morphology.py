"""Assays on stills: head sizes and shapes, the acrosome reaction, and viability."""

import json
import re
from contextlib import closing
from pathlib import Path

from vetcasa.api.paths import AnyPath, Inputs, as_paths
from vetcasa.capture.colour import read_colour_still
from vetcasa.capture.scales import choose_one_scale
from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.core.notices import Code, Notice
from vetcasa.morphology.cells import same_field
from vetcasa.morphology.classifier import load_classifier
from vetcasa.pipeline.assaying import Assayer
from vetcasa.pipeline.sources import Progress, list_sources
from vetcasa.pipeline.workers import map_in_order, usable_cores
from vetcasa.profiles import load_species
from vetcasa.reporting.assay import AssayedField, AssayResult, write_assay_cells
from vetcasa.reporting.assay_picture import field_jpeg
from vetcasa.reporting.folder import CELLS, RESULT, begin_results
from vetcasa.reporting.locking import holds_out
from vetcasa.results.stills import assay_findings

_PICTURE = re.compile(r"field-\d+\.heads\.jpg")
_USUAL_PIXELS = 5_000_000


@holds_out
def assay(
    inputs: Inputs,
    *,
    assay: str,
    species: AnyPath,
    um_per_px: float | None = None,
    force_scale: bool = False,
    out: AnyPath | None = None,
    stain: str = "",
    model: AnyPath | None = None,
    progress: Progress | None = None,
) -> AssayResult:
    """Run `heads`, `acrosome` or `viability` on stills, or folders of them, from one sample.

    `model` is a classifier's bundle. It reports by itself only if it was validated for this
    species, `stain` and scale. With `out`, the files are written there. Raises `InputError`.
    """
    folder = None if out is None else Path(out)
    if folder:
        begin_results(folder)
    classifier = None if model is None else load_classifier(Path(model))
    sources = [path for path in list_sources(as_paths(inputs)) if not _PICTURE.fullmatch(path.name)]
    if not sources:
        raise InputError("inputs", "they are all pictures of an earlier result", "give the stills")
    um_per_px = choose_one_scale(sources, um_per_px, force=force_scale)
    assayer = Assayer(assay, load_species(species), um_per_px, stain=stain, classifier=classifier)

    def examine(path: Path) -> tuple[AssayedField, bytes]:
        picture = read_colour_still(path)
        cells = assayer.cells(picture, path)
        drawn = field_jpeg(picture, cells, assayer.method) if folder else b""
        return AssayedField(str(path), cells), drawn

    if folder:
        for earlier in folder.glob("field-*"):
            if _PICTURE.fullmatch(earlier.name):
                earlier.unlink()
    fields, notices = list[AssayedField](), []
    work = map_in_order(examine, sources, cores=usable_cores(), pixels_per_item=_USUAL_PIXELS)
    with closing(work):
        for done, (field, drawn) in enumerate(work, 1):
            if progress:
                progress("Finding heads", done, len(sources))
            head_px = assayer.method.head_px
            if twin := next((f for f in fields if same_field(field.cells, f.cells, head_px)), None):
                message = f"{field.source} shows the same field as {twin.source}, and is left out."
                notices.append(Notice(Code.SAME_FIELD, message))
                continue
            fields.append(field)
            if folder:
                with replacing(folder / f"field-{len(fields)}.heads.jpg") as scratch:
                    scratch.write_bytes(drawn)
    found = assay_findings(assayer.method, [field.cells for field in fields])
    result = AssayResult(assayer.method, fields, found, notices)
    if folder:
        with replacing(folder / CELLS) as scratch:
            write_assay_cells(scratch, result)
        with replacing(folder / RESULT) as scratch:
            scratch.write_text(json.dumps(result.to_dict(), indent=2) + "\n", encoding="utf-8")
    return result
