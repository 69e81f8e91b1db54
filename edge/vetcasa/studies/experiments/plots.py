"""An experiment's plots: each value by factor and over time, and the subpopulations."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from vetcasa.core.quantities import QUANTITIES
from vetcasa.studies.experiments.factors import Factors, Level
from vetcasa.studies.figures import COLOURS, axis_label, png, styled

MAX_PANELS = 5
MAX_LEVELS = 30
_PANEL_IN = 3.4, 2.7
_DOTS_SHOWN = 6000
_LONGEST_NAME = 18

Points = Sequence[tuple[Factors, float]]
"""For each sample, its factors and its value."""
Time = tuple[str, str, Mapping[Level, float]]
"""The factor that is time, its label, and when each level lies."""


def plotted_factors(levels: Mapping[str, list[Level]], time: Time | None) -> list[str]:
    """Return the factors that get a panel: those with several levels, and not too many."""
    others = (name for name in levels if not time or name != time[0])
    return [name for name in others if 1 < len(levels[name]) <= MAX_LEVELS][:MAX_PANELS]


def value_plot(
    label: str, points: Points, levels: Mapping[str, list[Level]], time: Time | None
) -> bytes:
    """Return a PNG with a column for each factor: the value by level, and under it over time."""
    names = plotted_factors(levels, time)
    rows, columns = bool(names) + bool(time), max(len(names), 1)
    with styled():
        figure = Figure((_PANEL_IN[0] * columns, _PANEL_IN[1] * rows + 0.3), layout="constrained")
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
        figure.suptitle(f"{label}. A dot is a sample, and a line is a mean")
        for panel, name in zip(panels[0], names, strict=False):
            _by_level(panel, _split(points, name, levels[name]))
            panel.set_xlabel(name)
        for place, panel in enumerate(panels[-1] if time else ()):
            assert time
            by = names[place] if names and len(levels[names[place]]) <= len(COLOURS) else None
            _over_time(panel, _split(points, by, levels[by]) if by else {"": points}, time, by)
        for panel in panels[:, 0]:
            panel.set_ylabel(label)
        return png(figure)


def subpopulation_plot(cells: NDArray[Any], labels: NDArray[np.intp], speed: str) -> bytes:
    """Return a PNG of the cells' speed against each other value, coloured by subpopulation."""
    others = [n for n in ("lin_pct", "str_pct", "alh_um", "bcf_hz") if np.isfinite(cells[n]).any()]
    shown = np.random.default_rng(0).permutation(len(cells))[:_DOTS_SHOWN]
    colours = np.array(COLOURS)[labels[shown] - 1]
    with styled():
        figure = Figure((_PANEL_IN[0] * len(others), _PANEL_IN[1] + 0.4), layout="constrained")
        for panel, name in zip(
            figure.subplots(1, len(others), squeeze=False)[0], others, strict=True
        ):
            panel.scatter(cells[speed][shown], cells[name][shown], 5, colours, alpha=0.5, lw=0)
            panel.set(xlabel=axis_label(QUANTITIES[speed]), ylabel=axis_label(QUANTITIES[name]))
        keys = [
            Line2D([], [], color=COLOURS[at], marker="o", ls="", label=f"Subpopulation {at + 1}")
            for at in range(labels.max())
        ]
        figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
        return png(figure)


def _split(points: Points, name: str, levels: list[Level]) -> dict[Level, Points]:
    return {level: [point for point in points if point[0].get(name) == level] for level in levels}


def _by_level(panel: Axes, groups: Mapping[Level, Points]) -> None:
    for place, points in enumerate(groups.values()):
        if values := [value for _, value in points]:
            colour = COLOURS[place if len(groups) <= len(COLOURS) else 0]
            spread = 0.4 * (np.arange(len(values)) * 0.618 % 1 - 0.5) * (len(values) > 1)
            panel.scatter(place + spread, values, 12, colour, alpha=0.6, linewidths=0)
            panel.hlines(fmean(values), place - 0.32, place + 0.32, colour, linewidth=1.8)
    names = [*map(_short, groups)]
    is_crowded = len(names) * max(map(len, names)) > 36
    panel.set_xticks(range(len(names)), names, rotation=90 * is_crowded)


def _over_time(panel: Axes, groups: Mapping[Level, Points], time: Time, by: str | None) -> None:
    name, label, when = time
    lines = {}
    for colour, (level, points) in zip(COLOURS, groups.items(), strict=False):
        if timed := [(when[factors[name]], value) for factors, value in points if name in factors]:
            times, values = np.transpose(timed)
            moments = np.unique(times)
            panel.scatter(times, values, 9, colour, alpha=0.4, linewidths=0)
            means = [values[times == moment].mean() for moment in moments]
            (lines[level],) = panel.plot(moments, means, color=colour)
    if len(moments_shown := sorted(set(when.values()))) <= 6:
        panel.set_xticks(moments_shown, [f"{moment:g}" for moment in moments_shown])
    panel.set_xlabel(label)
    if by and lines:
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
        panel.legend(lines.values(), [*map(_short, lines)], fontsize=7, **place)


def _short(level: Level) -> str:
    text = str(level)
    return text if len(text) <= _LONGEST_NAME else f"{text[:8]}…{text[-9:]}"
