"""The label of a batch. Only one that is for release shows doses and a barcode."""

import io

from reportlab.graphics.barcode.code128 import Code128
from reportlab.lib import colors
from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.core.quantities import QUANTITIES
from vetcasa.release.record import Record
from vetcasa.reporting import wording
from vetcasa.reporting.typesetting import fit, page, text

WIDTH, HEIGHT, MARGIN = 100 * mm, 50 * mm, 3 * mm
_FOOT = 10 * mm
_BARCODE_WIDTH = 42 * mm


def label_pdf(record: Record) -> bytes:
    """Return the label, in black alone for a thermal printer."""
    file, inner = io.BytesIO(), WIDTH - 2 * MARGIN
    with page(file, (WIDTH, HEIGHT), f"Label of {wording.identity(record).lower()}") as canvas:
        top, lines = HEIGHT - MARGIN, _names(record)
        if record.is_for_release:
            lines += _contents(record)
            # Bars of 0.25 mm are two dots at 203 dpi, and nearly three at 300.
            code = Code128(
                str(record.sample), barWidth=0.25 * mm, barHeight=_FOOT - mm, quiet=False
            )
            code.drawOn(canvas, WIDTH - MARGIN - 2 * mm - code.width, MARGIN)
        else:
            top -= 15 * mm
            canvas.rect(0, top + mm, WIDTH, HEIGHT, stroke=0, fill=1)
            banner = [
                text(words, size_pt, bold=True, textColor=colors.white)
                for words, size_pt in (("DO NOT RELEASE", 21), (_objection(record), 11))
            ]
            fit(canvas, banner, (MARGIN, top + mm, inner, 15 * mm))
        fit(canvas, lines, (MARGIN, MARGIN + _FOOT, inner, top - MARGIN - _FOOT))
        origin = [text(f"{wording.identity(record)}, {record.analyzer}", 8)]
        origin.append(text(wording.collected(record), 8))
        fit(canvas, origin, (MARGIN, MARGIN, inner - _BARCODE_WIDTH, _FOOT - mm))
    return file.getvalue()


def _objection(record: Record) -> str:
    if not (record.standing and record.standing.reason and record.verdict):
        return wording.outcome(record)
    return f"{wording.standing_name(record.standing).upper()}. {record.standing.reason}"


def _names(record: Record) -> list[Flowable]:
    details = record.details
    facts = [
        wording.species(record),
        details.state,
        details.ejaculate and f"ejaculate {details.ejaculate}",
        details.batch and f"batch {details.batch}",
        details.retest_of and f"retest of sample {details.retest_of}",
    ]
    lines: list[Flowable] = [text(details.animal, 17, bold=True)]
    lines.append(text(", ".join(fact for fact in facts if fact), 10))
    if record.pooled_from:
        sires = ", ".join(f"{part.animal} (sample {part.sample})" for part in record.pooled_from)
        lines.append(text(f"Pooled from {sires}", 8))
    return lines


def _contents(record: Record) -> list[Flowable]:
    motility = [
        f"{QUANTITIES[name].label.lower()} {QUANTITIES[name].text(value.value)}"
        for name in (TOTAL_MOTILITY, PROGRESSIVE_MOTILITY)
        if (value := record.values.get(name)) and value.value is not None
    ]
    lines: list[Flowable] = [text(", ".join(["Passed", *motility]), 9, spaceBefore=2)]
    if record.doses and (count := record.doses.count):
        made = f"{count:,} dose{'s' * (count != 1)}, add {wording.extender_to_add(record)}"
        lines.append(text(made, 12.5, bold=True, spaceBefore=2))
        lines.append(text(f"Each {wording.dose_content(record)}", 10))
    return lines
