"""One value's Bland-Altman and regression plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from vetcasa.studies.comparison.pairs import Paired
from vetcasa.studies.figures import COLOURS, png, styled


def agreement_png(figures: Mapping[str, Any], paired: Paired, width: float, height: float) -> bytes:
    """Return both plots in one picture, whose size is in points."""
    with styled():
        return png(_plots(figures, paired, Figure((width / 72, height / 72))))


def _plots(figures: Mapping[str, Any], paired: Paired, figure: Figure) -> Figure:
    ours, reference = paired.ours, paired.reference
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
