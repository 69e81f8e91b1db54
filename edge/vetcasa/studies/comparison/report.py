"""comparison.pdf: a page of findings, and then two plots for each value."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.platypus import Flowable, Image, Spacer

from vetcasa.core.quantities import QUANTITIES
from vetcasa.reporting.typesetting import GREY, RULE, fit, page, table, text
from vetcasa.studies.comparison import wording
from vetcasa.studies.comparison.pairs import Paired
from vetcasa.studies.figures import COLOURS, axis_label, png, styled

MARGIN = 15 * mm
WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - 2 * MARGIN
PLOT_HEIGHT = 66 * mm
VALUES_PER_PAGE = 3


def comparison_pdf(content: Mapping[str, Any], paired: Mapping[str, Paired]) -> bytes:
    """Return the report on what comparison.json holds."""
    names, file = [*paired], io.BytesIO()
    with page(file, A4, "Method comparison") as canvas, styled():
        fit(canvas, [*_findings(content)], (MARGIN, MARGIN, WIDTH, HEIGHT))
        for start in range(0, len(names), VALUES_PER_PAGE):
            canvas.showPage()
            some = names[start : start + VALUES_PER_PAGE]
            parts = [
                p for name in some for p in _value(name, content["values"][name], paired[name])
            ]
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


def _value(name: str, figures: Mapping[str, Any], paired: Paired) -> Sequence[Flowable]:
    picture = Image(io.BytesIO(png(_plots(name, figures, paired))), WIDTH, PLOT_HEIGHT)
    lines = [text(line, 7.5) for line in wording.details(name, figures)]
    return [text(axis_label(QUANTITIES[name]), 10, bold=True), *lines, picture, Spacer(0, 8)]


def _plots(name: str, figures: Mapping[str, Any], paired: Paired) -> Figure:
    ours, reference = paired.ours, paired.reference
    figure = Figure((WIDTH / 72, PLOT_HEIGHT / 72))
    figure.subplots_adjust(0.08, 0.15, 0.98, 0.96, wspace=0.22)
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    dots: dict[str, Any] = {"s": 12, "color": COLOURS[0], "alpha": 0.75, "linewidths": 0}

    left.scatter((ours + reference) / 2, ours - reference, zorder=3, **dots)
    left.axhline(0, color="grey", linewidth=0.6)
    left.axhline(figures["bias"], color=COLOURS[1], linewidth=1.2)
    if figures["limits_of_agreement"]:
        left.axhspan(*figures["bias_interval_95"], color=COLOURS[1], alpha=0.15, linewidth=0)
        limits = zip(figures["limits_of_agreement"], figures["limits_intervals_95"], strict=True)
        for limit, interval in limits:
            left.axhline(limit, color="black", linewidth=0.8, linestyle="--")
            left.axhspan(*interval, color="black", alpha=0.07, linewidth=0)
    left.set(xlabel="Mean of the two methods", ylabel="Ours − reference")

    ends = np.array([min(ours.min(), reference.min()), max(ours.max(), reference.max())])
    right.scatter(reference, ours, zorder=3, **dots)
    right.plot(ends, ends, color="grey", linewidth=0.6, label="Equal")
    if line := figures["passing_bablok"]:
        fitted = line["intercept"] + line["slope"] * ends
        right.plot(ends, fitted, color=COLOURS[1], linewidth=1.2, label="Passing-Bablok")
    right.set(xlabel="Reference", ylabel="Ours")
    right.legend(loc="upper left", fontsize=7)
    return figure
