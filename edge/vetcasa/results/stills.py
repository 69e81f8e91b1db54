"""From the cells of an assay's stills to its values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, median_low, stdev

from vetcasa.core.forms import FORMS
from vetcasa.core.notices import Code, Notice
from vetcasa.core.quantities import NORMAL_HEADS, QUANTITIES
from vetcasa.morphology.cells import LIVE, NORMAL_HEAD, REACTED, UNCLEAR, Cell
from vetcasa.morphology.classifier import NON_SPERM
from vetcasa.pipeline.assaying import MIN_MEASURED_HEAD_PX, AssayMethod
from vetcasa.results.intervals import share_interval, student_t
from vetcasa.results.values import Origin, Value

SIZES = ("length_um", "width_um", "area_um2", "perimeter_um", "ellipticity")
SIZE_VALUES = tuple(f"head_{name}" for name in SIZES)
REACTED_MEAN = "acrosome_reacted_mean_pct"
SHARE_VALUES = {
    "heads": (NORMAL_HEADS,),
    "acrosome": ("acrosome_reacted_pct", REACTED_MEAN),
    "viability": ("viable_pct",),
}
SOUND_HEADS = frozenset(
    {NORMAL_HEAD, *(name for name, form in FORMS.items() if form.group != "head_defects_pct")}
)
"""A cell with two faults is labelled by its head's, so a tail's label means a normal head."""
ENOUGH_CELLS = 100
"""Where there is no protocol to say."""
MIN_CELLS = 5
"""Fewer might all be crumbs that were taken for heads."""
MAX_UNCLEAR_SHARE = {"heads": 0.75, "acrosome": 0.5, "viability": 0.2}
"""Every cut head is unclear in `heads`, and a small field cuts many."""
PLAUSIBLE_AREA = (0.5, 1.6)
"""Of the median head's. Outside it lie crumbs, and two heads that were taken for one."""
PLAUSIBLE_LENGTH = (0.72, 1.4)
"""Of the median head, over the species' usual length."""
_COUNTED = {"heads": SOUND_HEADS, "acrosome": {REACTED}, "viability": {LIVE}}

Fields = Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class AssayFindings:
    cells: int
    counts: dict[str, int]
    """By label."""
    values: dict[str, Value]
    """Not yet rounded."""
    warnings: tuple[Notice, ...]


def assay_findings(
    method: AssayMethod, fields: Fields, *, confirmed: bool = False, enough: int = ENOUGH_CELLS
) -> AssayFindings:
    """Work out an assay's values and warnings. `confirmed` says that a person gave every label."""
    origin: Origin = "measured" if method.reports_itself else "proposed"
    origin = "confirmed" if confirmed else origin
    if origin != "proposed":
        fields = [[cell for cell in cells if cell.label != NON_SPERM] for cells in fields]
    cells = [cell for field in fields for cell in field]
    counts = Counter(cell.label for cell in cells if cell.label)
    values = _sizes(cells) if method.assay == "heads" else {}
    values |= _shares(method.assay, fields, origin)
    warnings = _warnings(method, cells, counts, origin, enough)
    for name in {name for notice in warnings for name in notice.withheld} & values.keys():
        values[name] = _value(name, None, values[name].origin)
    return AssayFindings(len(cells), dict(sorted(counts.items())), values, tuple(warnings))


def _value(
    name: str,
    value: float | None,
    origin: Origin = "measured",
    interval: tuple[float, float] | None = None,
    cells: int | None = None,
) -> Value:
    unit = QUANTITIES[name].unit
    return Value(value=value, unit=unit, origin=origin, interval_95=interval, cells=cells)


def _sizes(cells: Sequence[Cell]) -> dict[str, Value]:
    values, heads = {}, [cell.size for cell in cells if cell.size]
    usual = median_low(head.area_um2 for head in heads) if heads else 0
    low, high = (usual * bound for bound in PLAUSIBLE_AREA)
    for name, key in zip(SIZES, SIZE_VALUES, strict=True):
        sizes = [getattr(head, name) for head in heads if low <= head.area_um2 <= high]
        count, mean, interval = len(sizes), fmean(sizes) if sizes else None, None
        if mean and count > 1:
            half = student_t(count - 1) * stdev(sizes) / count**0.5
            interval = (max(mean - half, 0), mean + half)
        values[key] = _value(key, mean, "measured", interval, count)
    return values


def _shares(assay: str, fields: Fields, origin: Origin) -> dict[str, Value]:
    names = SHARE_VALUES[assay]
    classified = [[c.label for c in f if c.label not in (None, UNCLEAR, NON_SPERM)] for f in fields]
    totals = [len(labels) for labels in classified if labels]
    hits = [sum(label in _COUNTED[assay] for label in labels) for labels in classified if labels]
    if not totals:
        return {name: _value(name, None, origin) for name in names}
    low, high = share_interval(hits, totals)
    count = sum(totals)
    values = {
        names[0]: _value(names[0], 100 * sum(hits) / count, origin, (100 * low, 100 * high), count)
    }
    if REACTED_MEAN in names:
        mean = fmean(100 * hit / total for hit, total in zip(hits, totals, strict=True))
        values[REACTED_MEAN] = _value(REACTED_MEAN, mean, origin, None, count)
    return values


def _warnings(
    method: AssayMethod, cells: Sequence[Cell], counts: Counter[str], origin: Origin, enough: int
) -> list[Notice]:
    shares, sizes = SHARE_VALUES[method.assay], SIZE_VALUES * (method.assay == "heads")
    if not cells:
        message = "No heads were found. Check the focus, the species and the scale."
        return [Notice(Code.NO_CELLS, message, sizes + shares)]
    lengths = [cell.size.length_um for cell in cells if cell.size]
    low, high = (bound * method.head_length_um for bound in PLAUSIBLE_LENGTH)
    if lengths and not low <= median(lengths) <= high:
        message = (
            f"The heads measure {median(lengths):.1f} µm, where {method.species} has about "
            f"{method.head_length_um:g}. Check the species and the scale."
        )
        return [Notice(Code.WRONG_SCALE, message, sizes + shares * (origin != "confirmed"))]
    notices = []
    if sizes and not lengths:
        message = (
            f"No head is whole, apart from the others and {MIN_MEASURED_HEAD_PX} pixels long. "
            "Use a thinner smear or a stronger objective."
        )
        notices.append(Notice(Code.NOT_MEASURABLE, message, sizes))
    classified = counts.total() - counts[UNCLEAR] - counts[NON_SPERM]
    most_unclear = MAX_UNCLEAR_SHARE[method.assay] * len(cells)
    if counts.total() < len(cells):
        message = (
            f"No model suits {method.um_per_px:g} µm per pixel, so the cells are not classified. "
            "Use a 40x or 100x objective."
        )
        notices.append(Notice(Code.NOT_MEASURABLE, message, shares))
    elif not classified or (origin != "confirmed" and counts[UNCLEAR] > most_unclear):
        message = f"{len(cells) - classified} of {len(cells)} cells cannot be classified. "
        if method.assay == "viability":
            message += "Viability needs colour pictures of heads that glow green or red."
        else:
            message += "Check the stain and the focus."
        notices.append(Notice(Code.NOT_MEASURABLE, message, shares))
    elif classified < max(enough, MIN_CELLS):
        needed = max(enough, MIN_CELLS)
        message = f"Only {classified} cells were classified in the {method.assay} assay. "
        message += f"Add stills until there are {needed}."
        notices.append(Notice(Code.FEW_CELLS, message, shares * (classified < MIN_CELLS)))
    return notices
