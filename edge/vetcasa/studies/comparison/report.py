"""comparison.pdf: a page of findings, and then two plots for each value."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.platypus import Flowable, Image, Spacer

from vetcasa.reporting.typesetting import GREY, RULE, fit, page, table, text
from vetcasa.studies.comparison import wording
from vetcasa.studies.comparison.pairs import Paired

MARGIN = 15 * mm
WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - 2 * MARGIN
PLOT_HEIGHT = 66 * mm
VALUES_PER_PAGE = 3


def comparison_pdf(content: Mapping[str, Any], plotted: Mapping[str, Paired] | None) -> bytes:
    """Return the report on what comparison.json holds. Its plots, if any, need matplotlib."""
    names, file, plotted = [*content["values"]], io.BytesIO(), plotted or {}
    with page(file, A4, "Method comparison") as canvas:
        fit(canvas, [*_findings(content)], (MARGIN, MARGIN, WIDTH, HEIGHT))
        for start in range(0, len(names), VALUES_PER_PAGE):
            canvas.showPage()
            some = names[start : start + VALUES_PER_PAGE]
            parts = [p for n in some for p in _value(n, content["values"][n], plotted.get(n))]
            fit(canvas, parts, (MARGIN, MARGIN, WIDTH, HEIGHT))
    return file.getvalue()


def _findings(content: Mapping[str, Any]) -> Iterator[Flowable]:
    yield text("Method comparison", 16, bold=True, spaceAfter=4)
    yield text(wording.scope(content), textColor=GREY, spaceAfter=8)
    head, *rows = wording.overview(content)
    cells = [[text(cell, bold=True) for cell in head], *([*map(text, row)] for row in rows)]
    widths = [WIDTH * share for share in (0.28, 0.06, 0.23, 0.21, 0.14, 0.08)]
    yield table(cells, widths, ("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE))
    for title, lines in wording.sections(content).items():
        yield text(title, 10, bold=True, spaceBefore=9, spaceAfter=2)
        yield from (text(line, spaceAfter=2) for line in lines)


def _value(name: str, figures: Mapping[str, Any], paired: Paired | None) -> Iterator[Flowable]:
    yield text(wording.heading(name), 10, bold=True)
    yield from (text(line, 7.5) for line in wording.details(name, figures))
    if paired:
        from vetcasa.studies.comparison.plots import agreement_png

        picture = agreement_png(figures, paired, WIDTH, PLOT_HEIGHT)
        yield Image(io.BytesIO(picture), WIDTH, PLOT_HEIGHT)
    yield Spacer(0, 8)
