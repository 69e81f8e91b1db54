"""A sample's report, always on one page."""

import io
from collections.abc import Iterator, Sequence

from reportlab.lib import colors
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Spacer

from vetcasa.core.quantities import QUANTITIES
from vetcasa.release.record import Record
from vetcasa.reporting import wording
from vetcasa.reporting.typesetting import (
    BOLD,
    GREY,
    REGULAR,
    RULE,
    Jpeg,
    fit,
    page,
    printable,
    table,
    text,
)
from vetcasa.results.fields.histograms import BIN_UM_S

MARGIN = 15 * mm
WIDTH = A4[0] - 2 * MARGIN
PICTURE_WIDTH, PICTURE_HEIGHT = 76 * mm, 62 * mm
LOGO_SIZE = 39 * mm, 13 * mm
MAX_FIELD_ROWS = 12
_GOOD, _DOUBTFUL, _BAD = map(colors.HexColor, ("#dcf0dc", "#fdf0cd", "#f9d9d6"))
_TINTS = {"PASS": _GOOD, "SATISFACTORY": _GOOD, "FAIL": _BAD, "UNSATISFACTORY": _BAD}


def sample_pdf(
    record: Record, *, lab_name: str, logo: bytes | None = None, picture: bytes | None = None
) -> bytes:
    """Return the one-page report. `logo` and `picture` are JPEGs."""
    file, standing = io.BytesIO(), record.standing and wording.standing_name(record.standing)
    with page(file, A4, wording.identity(record)) as canvas:
        side = [*_picture(picture), *(_Histogram(*item) for item in record.histograms.items())]
        content = [
            _heading(record, lab_name, logo),
            *_facts(wording.sample_facts(record) | {"Standing": standing}, 2, 9.5),
            Spacer(0, 5),
            *_standing(record),
            *([] if wording.is_from_files(record) else [_verdict(record)]),
            Spacer(0, 6),
            table([[_values(record) or "", side or ""]], [WIDTH - PICTURE_WIDTH, PICTURE_WIDTH]),
            *_doses(record),
            *_section("Warnings", [*map(text, wording.warnings(record))]),
            *_section("Fields", _fields(record)),
            *_section("Remarks", _facts(wording.remarks(record), 1, 8.5)),
            *_section("Settings", _facts(wording.settings(record), 2, 7.5)),
        ]
        fit(canvas, content, (MARGIN, MARGIN + 17 * mm, WIDTH, A4[1] - 2 * MARGIN - 17 * mm))
        _foot(canvas, record, lab_name)
    return file.getvalue()


def _heading(record: Record, lab_name: str, logo: bytes | None) -> Flowable:
    is_exam = record.protocol.kind == "soundness"
    title = "Breeding soundness examination" if is_exam else "Semen analysis"
    right = [
        text(title, 11, bold=True, alignment=TA_RIGHT),
        text(wording.identity(record), 9.5, alignment=TA_RIGHT),
    ]
    rule = [("LINEBELOW", (0, 0), (-1, 0), 1, colors.black), ("BOTTOMPADDING", (0, 0), (-1, 0), 5)]
    cells: list[object] = [text(lab_name, 16, bold=True), right]
    widths = [0.6 * WIDTH, 0.4 * WIDTH]
    if logo:
        image = Jpeg(logo, *LOGO_SIZE)
        width = image.width + 3 * mm
        cells, widths = [image, *cells], [width, widths[0] - width, widths[1]]
    heading = table([cells], widths, ("VALIGN", (0, 0), (-1, 0), "MIDDLE"), *rule)
    heading.spaceAfter = 4
    return heading


def _section(title: str, content: Sequence[Flowable]) -> list[Flowable]:
    return [text(title, 10, bold=True, spaceBefore=7, spaceAfter=2), *content] if content else []


def _facts(facts: wording.Facts, columns: int, size_pt: float) -> list[Flowable]:
    pairs = [
        [text(label, size_pt, textColor=GREY), text(str(fact), size_pt, bold=label == "Animal")]
        for label, fact in facts.items()
        if fact
    ]
    cells = [cell for pair in pairs for cell in pair]
    rows = [cells[at : at + 2 * columns] for at in range(0, len(cells), 2 * columns)]
    return [table(rows, [20 * mm, WIDTH / columns - 20 * mm] * columns)] if rows else []


def _standing(record: Record) -> list[Flowable]:
    """A box above the verdict, where the standing says more than the verdict does."""
    if not (reason := wording.standing_reason(record.standing)):
        return []
    name, is_overruled = wording.standing_name(record.standing).upper(), wording.overruled(record)
    lines = [text("DO NOT RELEASE", 10, bold=True)] * is_overruled + [text(reason, bold=True)]
    return [_box(name, lines, _BAD if is_overruled else colors.white), Spacer(0, 3)]


def _verdict(record: Record) -> Flowable:
    outcome = wording.outcome(record)
    lines = [
        text(f"{check.reason}.", bold=check.outcome != "pass")
        for check in (record.verdict.checks if record.verdict else ())
    ]
    if record.verdict and record.protocol.starting_values:
        note = "These limits are the analyzer's starting values, not the laboratory's own."
        lines.append(text(note, 7.5, textColor=GREY))
    if wording.overruled(record):
        return _box(f"Measured as {outcome.lower()}", lines, colors.white, 10)
    return _box(outcome, lines, _TINTS.get(outcome, _DOUBTFUL))


def _box(
    title: str, lines: Sequence[Flowable], tint: colors.Color, size_pt: float = 15
) -> Flowable:
    everywhere = (0, 0), (-1, -1)
    return table(
        [[text(title, size_pt, bold=True), lines or ""]],
        [56 * mm, WIDTH - 56 * mm],
        ("BACKGROUND", *everywhere, tint),
        ("BOX", *everywhere, 0.6, GREY),
        ("VALIGN", *everywhere, "MIDDLE"),
        *((f"{edge}PADDING", *everywhere, 5) for edge in ("LEFT", "TOP", "BOTTOM")),
    )


def _values(record: Record) -> list[Flowable]:
    rows: list[list[object]] = [["", "", "", "95% interval", "Cells"]]
    bold, headlines = [], wording.headlines(record)
    for name, value in wording.paper_values(record).items():
        quantity = QUANTITIES[name]
        number = "withheld" if value.value is None else quantity.number(value.value)
        interval = " to ".join(map(quantity.number, value.interval_95 or ()))
        unit = "" if value.value is None else quantity.unit
        origin = f" ({value.origin})" * (value.origin != "measured")
        if name in headlines:
            bold.append(("FONTNAME", (0, len(rows)), (1, len(rows)), BOLD))
        cells = f"{value.cells:.0f}" if value.cells and interval else ""
        rows.append(
            [text(quantity.label + origin, bold=name in headlines), number, unit, interval, cells]
        )
    style = [
        ("ALIGN", (1, 0), (1, -1), "RIGHT"),
        ("ALIGN", (3, 0), (-1, -1), "RIGHT"),
        ("TEXTCOLOR", (3, 0), (-1, -1), GREY),
        ("FONTSIZE", (3, 0), (-1, -1), 7.5),
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, RULE),
    ]
    widths = [width * mm for width in (40, 13, 16, 24, 8)]
    return [table(rows, widths, *style, *bold)] if record.values else []


def _fields(record: Record) -> list[Flowable]:
    if not (rows := wording.field_rows(record)):
        return []
    shown = [[number, text(name, 7.5), *rest] for number, name, *rest in rows[: 1 + MAX_FIELD_ROWS]]
    style = [
        ("FONT", (0, 0), (-1, -1), REGULAR, 7.5, 9),
        ("ALIGN", (2, 0), (-1, -1), "RIGHT"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, RULE),
    ]
    more = len(rows) - len(shown)
    note = text(f"And {more} more, which the result's JSON lists.", 7.5, textColor=GREY)
    widths = [width * mm for width in (9, 47, 22, 21, 19, 19, 23, 20)]
    return [table(shown, widths, *style), *[note] * bool(more)]


def _picture(jpeg: bytes | None) -> Iterator[Flowable]:
    if jpeg:
        yield Jpeg(jpeg, PICTURE_WIDTH, PICTURE_HEIGHT)
        yield Spacer(0, 3)


class _Histogram(Flowable):
    def __init__(self, name: str, shares_pct: Sequence[float]) -> None:
        super().__init__()
        self._quantity, self._shares = QUANTITIES[name], shares_pct
        self.width, self.height = PICTURE_WIDTH, 14 * mm

    def draw(self) -> None:
        canvas, tallest = self.canv, max(self._shares)
        step, base, top = self.width / len(self._shares), 9, self.height - 4
        canvas.setFillColor(colors.HexColor("#4a7fb0"))
        for at, share in enumerate(self._shares):
            canvas.rect(at * step, base, step - 1, share / tallest * (top - base), 0, 1)
        canvas.setStrokeColor(GREY)
        canvas.setLineWidth(0.4)
        canvas.line(0, base, self.width, base)
        canvas.setFillColor(GREY)
        canvas.setFont(REGULAR, 6.5)
        for at in range(0, len(self._shares), 5):
            canvas.line(at * step, base, at * step, base - 2)
            canvas.drawString(at * step + 1, 2, str(at * BIN_UM_S))
        canvas.drawRightString(self.width, 2, self._quantity.unit)
        canvas.drawRightString(self.width, top - 6, f"{self._quantity.label} of motile cells")


def _doses(record: Record) -> list[Flowable]:
    if (doses := record.doses) is None:
        return []
    answer = wording.dose_answer(record, is_released=record.is_for_release)
    return _section("Doses", [text(answer, 9.5, bold=True), *map(text, doses.steps)])


def _foot(canvas: Canvas, record: Record, lab_name: str) -> None:
    signer = "Veterinarian" if record.protocol.kind == "soundness" else "Name"
    canvas.setFont(REGULAR, 7.5)
    canvas.setLineWidth(0.5)
    for left, right, label in ((0, 0.36, signer), (0.4, 0.76, "Signature"), (0.8, 1, "Date")):
        canvas.line(MARGIN + left * WIDTH, MARGIN + 8 * mm, MARGIN + right * WIDTH, MARGIN + 8 * mm)
        canvas.drawString(MARGIN + left * WIDTH, MARGIN + 5 * mm, label)
    version = f", vetcasa {record.result.vetcasa_version}" if record.result else ""
    analyzer = (
        "Analysed from files" if wording.is_from_files(record) else f"Analyzer {record.analyzer}"
    )
    made_by = f"{wording.identity(record)}. {analyzer}{version}."
    typed = lab_name + "".join(field.source for field in record.fields)
    typed += record.model_dump_json(include={"details", "entries", "pooled_from"})
    if "[U+" in printable(typed):
        made_by += " [U+…] is the Unicode number of a character that this report's font lacks."
    fit(canvas, [text(made_by, 7, textColor=GREY)], (MARGIN, MARGIN - 2 * mm, WIDTH, 4 * mm))
